"""The paper's retrieval: which pictures of a folder pass against a key picture."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilface.bulk.folders import list_files
from veilface.bulk.parallel import Progress, with_progress
from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.face import Floats
from veilface.core.folders import StrPath
from veilface.core.records import Skipped
from veilface.evaluation.facesets import Ints
from veilface.recognizers.arbbpnn.index import Index
from veilface.recognizers.arbbpnn.profiles import LEVELS, Profile
from veilface.recognizers.arbbpnn.recognizer import Arbbpnn


class Hit(NamedTuple):
    number: int  # The picture's row.
    score: float
    level: float  # The strictest of the usual levels that it passes, or the one asked for.


class Found(NamedTuple):
    hits: list[Hit]  # The nearest first.
    compared: int


class Collection:
    """Rows of features to search many times, with or without the paper's index."""

    def __init__(self, rows: Floats, profile: Profile, *, indexed: bool = False) -> None:
        self._profile = profile
        self._index = Index(profile.matcher.position(rows)) if indexed else None
        # Each cluster's rows lie together, so that a search copies nothing.
        self._shelves = (
            [(members, rows[members]) for members in self._index.members]
            if self._index
            else [(np.arange(len(rows)), rows)]
        )

    def shelves_for(self, key: Floats) -> list[tuple[Ints, Floats]]:
        """The rows that a search compares, after their numbers."""
        if self._index is None:
            return self._shelves
        return [self._shelves[n] for n in self._index.nearest(self._profile.matcher.position(key))]

    def search(self, key: Floats, level: float) -> Found:
        profile, matcher = self._profile, self._profile.matcher
        threshold, shelves = profile.threshold(level), self.shelves_for(key)
        passing: list[tuple[int, float, Floats]] = []
        for members, rows in shelves:
            scores = matcher.scores(key[None], rows)[0]
            passed = np.flatnonzero(scores >= threshold).tolist()
            passing += ((int(members[at]), float(scores[at]), rows[at]) for at in passed)
        return Found(self._ranked(key, passing, level), sum(len(rows) for _, rows in shelves))

    def _ranked(
        self, key: Floats, passing: list[tuple[int, float, Floats]], level: float
    ) -> list[Hit]:
        if not passing:
            return []
        bands = sorted(((self._profile.threshold(q), q) for q in {*LEVELS, level}), reverse=True)
        hits = [
            Hit(n, score, next(q for bar, q in bands if score >= bar)) for n, score, _ in passing
        ]
        nearness = self._profile.matcher.nearness(key[None], np.array([row for *_, row in passing]))
        return [hit for _, hit in sorted(zip(-nearness[0], hits, strict=True))]


class Pictures(NamedTuple):
    paths: Sequence[Path]
    rows: Floats
    skipped: Sequence[Skipped]


def describe_folder(
    folder: StrPath, recognizer: Arbbpnn, progress: Progress | None = None
) -> Pictures:
    """Every usable picture in the folder and below it."""
    if not os.path.isdir(folder):
        raise InvalidInputError(f"{folder} is not a folder")
    files, skipped = list_files(Path(folder))
    paths, rows = [], []
    results = with_progress(recognizer.describe, files, progress)
    for path, result in zip(files, results, strict=True):
        if isinstance(result, PhotoError):
            skipped.append(Skipped(str(path), result.reason, result.problem))
        else:
            paths.append(path)
            rows.append(result)
    if not rows:
        first = "".join(f"; {each.photo}: {each.message}" for each in skipped[:1])
        raise InvalidInputError(f"{folder} holds no usable picture{first}")
    return Pictures(paths, np.array(rows), skipped)
