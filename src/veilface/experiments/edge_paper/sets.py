"""Whom the reproduction trains on, and the LFW pairs that it scores. No person is in both."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilface.core.errors import InvalidInputError
from veilface.evaluation.facesets import FaceSet, Pairs

_SCORED_SHARE = 0.4  # Of LFW's folds: the last ones.


class Sets(NamedTuple):
    lfw: FaceSet
    every_pair: Pairs
    scored: Pairs  # Those of the last folds.
    training: FaceSet


def read_sets(data: Path) -> Sets:
    """Training takes the other folds' people, and everyone in `cfp-crops` if it is there."""
    listed = data / "lfw" / "pairs.txt"
    if not listed.is_file():
        raise InvalidInputError(f"there is no {listed}; put LFW's folders and its pairs there")
    lfw = FaceSet.read(listed.parent, listed)
    assert lfw.pairs
    folds = np.unique(lfw.pairs.fold)
    if len(folds) < 3:
        raise InvalidInputError(f"{listed} needs a fold to train on, and two to score on")
    last = np.isin(lfw.pairs.fold, folds[-max(2, math.ceil(_SCORED_SHARE * len(folds))) :])
    pairs = Pairs(*(column[last] for column in lfw.pairs))
    unscored = ~np.isin(lfw.people, lfw.people[[pairs.first, pairs.second]])
    people = lfw.by_name(np.flatnonzero(unscored))
    if (more := data / "cfp-crops").is_dir():
        people |= {f"cfp {name}": own for name, own in FaceSet.read(more).by_name().items()}
    return Sets(lfw, lfw.pairs, pairs, FaceSet.of(people, central=True))


def share_of(faces: FaceSet, share: float) -> FaceSet:
    """That share of the people. A larger share includes a smaller one."""
    people = np.random.default_rng(0).permutation(len(faces.names))
    return faces.only(np.flatnonzero(np.isin(faces.people, people[: round(share * len(people))])))
