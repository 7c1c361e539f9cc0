"""The profiles and the controls, each with its features of a whole face set."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilface.bulk.parallel import Progress, with_progress
from veilface.core.errors import PhotoError
from veilface.core.face import Floats, Pixels
from veilface.core.offers import Matcher
from veilface.evaluation.facesets import FaceSet
from veilface.evaluation.features import TooFewError
from veilface.evaluation.trials import REFUSED
from veilface.experiments.arbbpnn import controls
from veilface.experiments.arbbpnn.measures import Mask
from veilface.recognizers.arbbpnn import paper
from veilface.recognizers.arbbpnn.crops import ready_crop
from veilface.recognizers.arbbpnn.profiles import profile_named
from veilface.recognizers.arbbpnn.recognizer import Arbbpnn
from veilface.recognizers.vectors import CosineMatcher

PAPER_FEATURES = "paper's features"


class _ByDistance(paper.TwoSampleMatcher):
    def scores(self, probes: Floats, templates: Floats) -> Floats:
        return self.nearness(probes, templates)


class Contestant(NamedTuple):
    name: str
    features: Callable[[Pixels], Floats]
    matcher: Matcher
    aligned: bool
    threshold: float | None = None  # The shipped one, for verifying.


class Entry(NamedTuple):
    contestant: Contestant
    rows: Floats
    usable: Mask

    def against_each_other(self, matcher: Matcher | None = None) -> Floats:
        scores, rows = np.full((len(self.rows),) * 2, REFUSED), self.rows[self.usable]
        matcher = matcher or self.contestant.matcher
        scores[np.ix_(self.usable, self.usable)] = matcher.scores(rows, rows)
        return scores


def contestants(*, cropped: bool) -> list[Contestant]:
    """Ready crops are used as they are, except by the default profile, which always aligns."""
    profiles = {"default": profile_named(None), "crops": profile_named("crops")}
    return [
        *(
            Contestant(f"{name} profile", p.features, p.matcher, p.aligns, p.policy.verify)
            for name, p in profiles.items()
            if p.aligns or cropped
        ),
        Contestant(PAPER_FEATURES, paper.features, _ByDistance(), not cropped),
        Contestant(
            "paper's, no loop", partial(paper.features, loop=False), _ByDistance(), not cropped
        ),
        Contestant("histogram", controls.histogram, CosineMatcher(), not cropped),
        Contestant("LBP", controls.local_binary_patterns, CosineMatcher(), not cropped),
        Contestant("corners only", controls.corners, CosineMatcher(), not cropped),
    ]


def enter(
    faces: FaceSet, field: Sequence[Contestant], aligner: Arbbpnn, progress: Progress | None = None
) -> list[Entry]:
    def describe(photo: Path) -> dict[str, Floats]:
        rows: dict[str, Floats] = {}
        for aligned in {contestant.aligned for contestant in field}:
            try:
                crop = aligner.crop(photo, central=faces.central) if aligned else ready_crop(photo)
            except PhotoError:
                continue
            rows |= {c.name: c.features(crop) for c in field if c.aligned == aligned}
        return rows

    described: list[dict[str, Floats]] = []
    for rows in with_progress(describe, faces.photos, progress):
        described.append({} if isinstance(rows, PhotoError) else rows)
    return [_entry(contestant, described, faces) for contestant in field]


def _entry(contestant: Contestant, described: list[dict[str, Floats]], faces: FaceSet) -> Entry:
    usable = np.array([contestant.name in rows for rows in described], bool)
    if min(len(set(faces.people[usable & (faces.people % 2 == half)])) for half in (0, 1)) < 2:
        raise TooFewError("it takes four people with several usable photos each")
    known = np.array([rows[contestant.name] for rows in described if contestant.name in rows])
    rows = np.zeros((len(described), known.shape[1]), known.dtype)
    rows[usable] = known
    return Entry(contestant, rows, usable)
