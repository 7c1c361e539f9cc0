"""One against many, where everybody is enrolled: whom does a photo resemble most?"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from veilface.core.face import Floats
from veilface.evaluation.facesets import Ints
from veilface.evaluation.features import Described, TooFewError
from veilface.evaluation.intervals import Estimate, resample, success_rate
from veilface.evaluation.results import Confusion, Ranking
from veilface.evaluation.rounds import Round
from veilface.evaluation.trials import REFUSED
from veilface.evaluation.verification import WORST

RANKS = 20
_NOBODY = -1


def ranking(described: Described, rounds: Iterable[Round]) -> Ranking:
    """Every photo of a person who has another is tried. A tie counts against it."""
    faces, enrolled = described.faces, len(described.by_person())
    photos_of = np.bincount(faces.people[described.photos])
    if enrolled < 2 or photos_of.max() < 2:
        raise TooFewError("it takes two people, one of them with two photos")
    outcomes = np.concatenate([_outcomes(gallery) for gallery in rounds], axis=1)
    truth, named, ranks = outcomes[:, photos_of[outcomes[0]] > 1]
    wrong = (named != truth) & (named != _NOBODY)
    confusions = Counter(zip(truth[wrong], named[wrong], strict=True)).most_common(WORST)
    return Ranking(
        len(truth),
        success_rate((ranks == 1).astype(np.intp), truth),
        [float(np.mean(ranks <= rank)) for rank in range(1, min(RANKS, enrolled) + 1)],
        *precision_recall_f1(truth, named),
        [Confusion(faces.names[a], faces.names[b], count) for (a, b), count in confusions],
    )


def _outcomes(gallery: Round) -> Ints:
    """Three rows: each probe's person, whom it is taken for, and its person's rank."""
    people, starts = np.unique(gallery.owners, return_index=True)
    columns = [np.empty((3, 0), np.intp)]
    for probes, scores in gallery.blocks():
        truth = gallery.described.faces.people[probes]
        best = np.maximum.reduceat(np.fmax(scores, REFUSED), starts, axis=1)
        mine = truth[:, None] == people
        own, rivals = np.where(mine, best, REFUSED).max(axis=1), np.where(mine, REFUSED, best)
        ranks = np.where(own > REFUSED, 1 + (rivals >= own[:, None]).sum(axis=1), RANKS + 1)
        rival = np.where(rivals.max(axis=1) > REFUSED, people[rivals.argmax(axis=1)], _NOBODY)
        columns.append(np.stack([truth, np.where(ranks == 1, truth, rival), ranks]))
    return np.concatenate(columns, axis=1)


def precision_recall_f1(truth: Ints, named: Ints) -> tuple[Estimate, Estimate, Estimate]:
    """Means over the people in `truth`. Somebody who is never named has precision 0."""
    people, places = np.unique(truth, return_inverse=True)
    right, tried = np.bincount(places, truth == named), np.bincount(places)
    claimed = np.bincount(np.searchsorted(people, named[np.isin(named, people)]), None, len(people))
    each: Floats = right / np.array([np.maximum(claimed, 1), tried, (claimed + tried) / 2])
    precision, recall, f1 = (
        mean.as_success_among(len(people))
        for mean in resample(lambda copies: each @ copies / len(people), len(people))
    )
    return precision, recall, f1
