"""Who is enrolled from which photos, and the scores of the other photos against them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from veilface.core.errors import VeilfaceError
from veilface.core.face import Floats
from veilface.evaluation.facesets import Ints
from veilface.evaluation.features import Described, TooFewError
from veilface.evaluation.trials import REFUSED
from veilface.recognizers.interface import Matcher

FOLDS = 5
BLOCK = 1 << 19  # Scores, or feature values, that are worked on at once.


class Block(NamedTuple):
    probes: Ints
    scores: Floats  # (probes, templates). NaN where the probe is part of the template.


def learn(described: Described, photos: Ints) -> Matcher:
    people = described.faces.people[photos].tolist()
    try:
        return described.recognizer.learn(described.as_enrolled[photos], people)
    except VeilfaceError as error:
        raise TooFewError(str(error)) from error


class Round:
    """One gallery in the clear. Each of `enrolments` lists the photos of one template."""

    def __init__(
        self, described: Described, enrolments: Sequence[Ints], probes: Ints | None = None
    ) -> None:
        if not enrolments:
            raise TooFewError("nobody has enough usable photos to be enrolled")
        self.described = described
        self.sources = np.array([photos[0] for photos in enrolments])
        self.owners = described.faces.people[self.sources]
        self._home = np.full(len(described.usable), -1)  # The template that a photo is part of.
        for template, photos in enumerate(enrolments):
            self._home[photos] = template
        self.probes = described.photos if probes is None else probes
        if described.recognizer.learns:
            self.probes = self.probes[self._home[self.probes] < 0]
        self._matcher = learn(described, np.concatenate(enrolments))
        self._templates = np.array(
            [
                self._matcher.template(described.as_enrolled[photos], int(owner))
                for photos, owner in zip(enrolments, self.owners, strict=True)
            ]
        )

    def blocks(self) -> Iterator[Block]:
        """A few probes at a time, so that the whole matrix never exists."""
        features = self.described.as_probe
        step = max(1, BLOCK // max(len(self._templates), features.shape[1]))
        for start in range(0, len(self.probes), step):
            probes = self.probes[start : start + step]
            scores = np.full((len(probes), len(self._templates)), REFUSED)
            if (usable := self.described.usable[probes]).any():
                scores[usable] = scored(self._matcher, features[probes[usable]], self._templates)
            inside = np.flatnonzero(self._home[probes] >= 0)
            scores[inside, self._home[probes[inside]]] = np.nan
            yield Block(probes, scores)


def scored(matcher: Matcher, probes: Floats, templates: Floats) -> Floats:
    """A matcher's -inf stays apart from `REFUSED`, and its NaN matches nothing."""
    lowest = float(np.finfo(np.float32).min)
    return np.nan_to_num(matcher.scores(probes, templates), nan=lowest, neginf=lowest)


def enrolment_sizes(described: Described) -> tuple[int | None, ...]:
    """A method that learns is given all photos outside a fold, which None stands for."""
    return (None,) if described.recognizer.learns else (1, 3)


def runs(photos: Ints, size: int) -> list[Ints]:
    """Consecutive photos make one enrolment, as those of one sitting would."""
    return [photos[start : start + size] for start in range(0, len(photos) - size + 1, size)]


def fold_round(
    described: Described, members: Sequence[Ints], fold: int, *, strangers: bool
) -> Round:
    """Try a fold's photos against the members' others. Photos are dealt to the folds in turn."""
    people, photos = described.faces.people, described.photos
    enrolments = [kept for own in members if (kept := own[own % FOLDS != fold]).size]
    unknown = strangers & ~np.isin(people[photos], [people[own[0]] for own in enrolments])
    return Round(described, enrolments, photos[unknown | (photos % FOLDS == fold)])


def rounds(described: Described, size: int | None, *, strangers: bool) -> Iterator[Round]:
    """Every photo is tried. With `strangers`, each fold also leaves some people unlearnt."""
    people = described.by_person()
    if size is not None:
        yield Round(described, [run for own in people for run in runs(own, size)])
        return
    for fold in range(FOLDS):
        members = [own for at, own in enumerate(people) if not strangers or at % FOLDS != fold]
        yield fold_round(described, members, fold, strangers=strangers)
