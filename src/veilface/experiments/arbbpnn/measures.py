"""Figures from a (pictures, pictures) matrix of nearness, in which -inf never matches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats
from veilface.core.offers import Matcher
from veilface.evaluation.curves import Curve, Tally
from veilface.evaluation.facesets import Ints
from veilface.evaluation.trials import REFUSED, Trials

Mask = NDArray[np.bool_]
DRAWS = 10


@dataclass(frozen=True, slots=True)
class Retrieved:
    """The two precisions are None where nothing was retrieved."""

    p_at_alpha: float | None  # Eq. 46: a mean over people of the mean over their key pictures.
    precision: float | None  # This and the next two are pooled over pairs.
    recall: float
    f1: float


def retrieved(passed: Mask, people: Ints, keys: Mask) -> Retrieved:
    """Each of `keys` is searched for among all the other pictures."""
    others = ~np.eye(len(people), dtype=bool)
    passed, same = (passed & others)[keys], ((people[:, None] == people) & others)[keys]
    right, given = (passed & same).sum(axis=1), passed.sum(axis=1)
    recall, f1 = right.sum() / same.sum(), 2 * right.sum() / (given.sum() + same.sum())
    if not given.any():
        return Retrieved(None, None, float(recall), float(f1))
    answered = given > 0
    owners = np.unique(people[keys][answered], return_inverse=True)[1]
    each = np.bincount(owners, right[answered] / given[answered]) / np.bincount(owners)
    return Retrieved(float(each.mean()), float(right.sum() / given.sum()), float(recall), float(f1))


def passing_at(nearness: Floats, people: Ints, level: float) -> Mask:
    """Each half of the people gets the threshold that lets `level` of the other half's in."""
    bars = np.empty(len(people))
    for half in (people % 2 == 0, people % 2 == 1):
        strangers = nearness[np.ix_(~half, ~half)][people[~half][:, None] != people[~half]]
        bars[half] = np.quantile(strangers, 1 - level, method="higher")
    return nearness > bars[:, None]


def named_rightly(nearness: Floats, people: Ints, allowed: Mask) -> Mask:
    """Whether each picture's nearest allowed one shows the same person. A tie is a miss."""
    same = people[:, None] == people
    own, rival = (np.where(allowed & kind, nearness, REFUSED).max(axis=1) for kind in (same, ~same))
    return np.asarray(own > rival)


class Scored(NamedTuple):
    genuine: Floats
    impostor: Floats

    def curve(self) -> Curve:
        def trials(scores: Floats) -> Trials:
            nobody = np.zeros(len(scores), np.intp)
            return Trials(scores, nobody, nobody, np.ones(len(scores)))

        tally = Tally(trials(self.genuine), trials(self.impostor), np.zeros(1, np.intp))
        return tally.curve(np.ones(1))


def claims(
    matcher: Matcher, rows: Floats, people: Ints, size: int, enrolled: Mask, tried: Mask
) -> Scored:
    """Enrol everybody from `size` of their `enrolled` rows, drawn by lot, and try the others."""
    random, genuine, impostor = np.random.default_rng(0), [], []
    pools = [np.flatnonzero(enrolled & (people == person)) for person in np.unique(people)]
    pools = [pool for pool in pools if len(pool) >= size]
    for _ in range(DRAWS if pools else 0):
        drawn = np.array([random.permutation(pool)[:size] for pool in pools])
        probes = np.setdiff1d(np.flatnonzero(tried), drawn)
        scores = matcher.scores(rows[probes], np.array([matcher.template(rows[d]) for d in drawn]))
        same = people[probes][:, None] == people[drawn[:, 0]]
        genuine.append(scores[same])
        impostor.append(scores[~same])
    return Scored(np.concatenate([[], *genuine]), np.concatenate([[], *impostor]))
