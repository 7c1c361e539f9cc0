"""Running the paper's experiments on one data set."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilface.bulk.parallel import Progress
from veilface.core.face import Floats, Pixels
from veilface.evaluation.facesets import FaceSet, Ints
from veilface.evaluation.features import TooFewError
from veilface.experiments.arbbpnn.contestants import PAPER_FEATURES, Entry, contestants, enter
from veilface.experiments.arbbpnn.measures import (
    Mask,
    Retrieved,
    claims,
    named_rightly,
    passing_at,
    retrieved,
)
from veilface.experiments.arbbpnn.sets import POINTING, Source, poses
from veilface.experiments.arbbpnn.stages import seconds_by_stage
from veilface.recognizers.arbbpnn.crops import ready_crop
from veilface.recognizers.arbbpnn.paper import TwoSampleMatcher
from veilface.recognizers.arbbpnn.profiles import PAPER_LEVELS
from veilface.recognizers.arbbpnn.recognizer import Arbbpnn

PAPER_RULE = "paper's rule"
ENROLMENT_SIZES = (1, 5)
_TIMED = 20


@dataclass(frozen=True, slots=True)
class Verified:
    """All but the EER are at the shipped threshold, if there is one."""

    eer: float
    impostor_trials: int
    false_matches: int | None
    misses: float | None


@dataclass(frozen=True, slots=True)
class Posed:
    """Rank-1 against the other sitting."""

    moderate: float  # Keys and gallery within 15 degrees of tilt and 30 of pan.
    every: float
    by_pan: dict[int, float]  # These two search only the pictures within 15 degrees of frontal.
    by_tilt: dict[int, float]


@dataclass(slots=True)
class Figures:
    """Each mapping is by contestant."""

    title: str
    people: int
    pictures: int
    keys: int
    seconds: dict[str, float]
    unusable: dict[str, int] = field(default_factory=dict)
    retrieval: dict[str, list[Retrieved]] = field(default_factory=dict)  # At the paper's levels.
    rank1: dict[str, float] = field(default_factory=dict)
    verification: dict[str, dict[int, Verified]] = field(default_factory=dict)
    poses: dict[str, Posed] = field(default_factory=dict)


class Reproduced(NamedTuple):
    source: Source
    figures: Figures
    sample: Pixels


def reproduce(
    source: Source, data: Path, aligner: Arbbpnn, progress: Progress | None = None
) -> Reproduced:
    faces = source.read(data)
    angles = poses(faces) if source is POINTING else None
    people, keys = (
        faces.people,
        np.array([faces.names[p] not in source.tuned_on for p in faces.people]),
    )
    try:
        if not keys.any():
            raise TooFewError("it has nobody with enough photos whom the method was not tuned on")
        entries = enter(faces, contestants(cropped=source.cropped), aligner, progress)
    except TooFewError as error:
        raise TooFewError(f"{data / source.folder}: {error}") from None
    papers = next(entry for entry in entries if entry.contestant.name == PAPER_FEATURES)
    crops = _some_crops(faces, papers, aligner)
    found = Figures(
        source.title, len(faces.names), len(people), int(keys.sum()), seconds_by_stage(crops)
    )

    p_values = papers.against_each_other(TwoSampleMatcher())
    found.retrieval[PAPER_RULE] = [retrieved(p_values >= q, people, keys) for q in PAPER_LEVELS]
    for entry in entries:
        name, nearness = entry.contestant.name, entry.against_each_other()
        found.unusable[name] = int((~entry.usable).sum())
        found.retrieval[name] = [
            retrieved(passing_at(nearness, people, level), people, keys) for level in PAPER_LEVELS
        ]
        others = ~np.eye(len(people), dtype=bool)
        found.rank1[name] = float(named_rightly(nearness, people, others)[keys].mean())
        if angles is None:
            found.verification[name] = _verified(entry, people, keys, keys)
        else:
            found.verification[name] = _verified(entry, people, angles[0] == 1, angles[0] != 1)
            found.poses[name] = _posed(nearness, people, angles)
    return Reproduced(source, found, crops[0])


def _some_crops(faces: FaceSet, entry: Entry, aligner: Arbbpnn) -> list[Pixels]:
    usable = np.flatnonzero(entry.usable)
    photos = [faces.photos[number] for number in usable[:: len(usable) // _TIMED + 1]]
    if entry.contestant.aligned:
        return [aligner.crop(photo, central=faces.central) for photo in photos]
    return [ready_crop(photo) for photo in photos]


def _verified(entry: Entry, people: Ints, enrolled: Mask, tried: Mask) -> dict[int, Verified]:
    matcher, threshold, results = entry.contestant.matcher, entry.contestant.threshold, {}
    for size in ENROLMENT_SIZES:
        pools = enrolled & entry.usable, tried & entry.usable
        genuine, impostor = scored = claims(matcher, entry.rows, people, size, *pools)
        if genuine.size and impostor.size:
            results[size] = Verified(
                scored.curve().eer(),
                len(impostor),
                None if threshold is None else int((impostor >= threshold).sum()),
                None if threshold is None else float((genuine < threshold).mean()),
            )
    return results


def _posed(nearness: Floats, people: Ints, angles: Ints) -> Posed:
    sitting, tilt, pan = angles
    other = sitting[:, None] != sitting
    moderate = (abs(tilt) <= 15) & (abs(pan) <= 30)
    from_front = named_rightly(nearness, people, other & moderate & (abs(pan) <= 15))
    by_pan, by_tilt = (
        {int(angle): float(from_front[axis == angle].mean()) for angle in np.unique(axis)}
        for axis in (pan, tilt)
    )
    return Posed(
        float(named_rightly(nearness, people, other & moderate)[moderate].mean()),
        float(named_rightly(nearness, people, other).mean()),
        by_pan,
        by_tilt,
    )
