"""One against one: is this that person?"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from veilface.core.face import Floats
from veilface.evaluation.curves import Curve, Tally, cross_validated
from veilface.evaluation.facesets import FaceSet, Ints, Pairs
from veilface.evaluation.features import Described, TooFewError
from veilface.evaluation.intervals import resample, success_rate
from veilface.evaluation.results import Comparison, ListedPairs, Points, Verification
from veilface.evaluation.rounds import Round, learn, scored
from veilface.evaluation.trials import REFUSED, Collector, Trials

FALSE_MATCH_RATES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
WORST = 10


class Compared(NamedTuple):
    genuine: Trials
    impostor: Trials
    pairs_of_people: int


def compare(rounds: Iterable[Round]) -> Compared:
    """An unusable photo is a miss for its owner, and earns no credit as a refused impostor."""
    genuine, impostor = Collector(genuine=True), Collector(genuine=False)
    intruders: set[int] = set()
    victims: set[int] = set()
    for gallery in rounds:
        victims.update(gallery.owners.tolist())
        for probes, scores in gallery.blocks():
            people = gallery.described.faces.people[probes]
            own = people[:, None] == gallery.owners
            foreign = ~own & np.isfinite(scores)
            if gallery.described.recognizer.learns:  # It was taught to tell its members apart.
                foreign[own.any(axis=1)] = False
            intruders.update(people[foreign.any(axis=1)].tolist())
            for collector, chosen in ((genuine, own & ~np.isnan(scores)), (impostor, foreign)):
                rows, columns = np.nonzero(chosen)
                collector.add(scores[chosen], probes[rows], gallery.sources[columns])
    both = len(intruders & victims)
    pairs_of_people = len(intruders) * len(victims) - both * (both + 1) // 2
    return Compared(genuine.trials(), impostor.trials(), pairs_of_people)


def verification(
    compared: Compared, faces: FaceSet, threshold: float, size: int | None
) -> Verification:
    genuine, impostor, pairs_of_people = compared
    usable = genuine.where(genuine.scores > REFUSED)
    if not (usable.total and impostor.total):
        raise TooFewError("it takes two people, and a usable photo beyond those enrolled")
    rates = [rate for rate in FALSE_MATCH_RATES if rate * impostor.total >= 1]
    tally = Tally(genuine, impostor, faces.people)

    def figures(copies: Floats) -> list[float]:
        curve = tally.curve(copies)
        false_match, rejected = curve.at(threshold)
        unusable = curve.at(np.finfo(np.float64).min)[1]
        unmatched = (rejected - unusable) / (1 - unusable or np.nan)
        misses = [np.nan if np.isnan(false_match) else curve.miss_at(rate) for rate in rates]
        return [curve.auc(), curve.eer(), false_match, unmatched, rejected, *misses]

    auc, eer, false_match, *misses = resample(figures, tally.people)
    claimants = len(np.unique(faces.people[genuine.probes]))
    eer, unmatched, rejected, *misses = (rate.as_error_among(claimants) for rate in (eer, *misses))
    return Verification(
        enrolment_photos=size,
        genuine_trials=genuine.total,
        impostor_trials=impostor.total,
        pairs_of_people=pairs_of_people,
        auc=auc.as_success_among(claimants),
        eer=eer,
        threshold=threshold,
        false_match=false_match.as_error_among(pairs_of_people),
        false_non_match=unmatched,
        false_reject=rejected,
        miss_at={f"{rate:g}": miss for rate, miss in zip(rates, misses, strict=True)},
        curve=points(tally.curve(np.ones(tally.people)), impostor.total),
        worst_impostors=worst(impostor, -impostor.scores, faces),
        worst_genuine=worst(usable, usable.scores, faces),
    )


def points(curve: Curve, impostors: int) -> Points:
    """Enough of a curve to draw it on a linear or a logarithmic axis."""
    rates = np.union1d(np.geomspace(1 / impostors, 1, 50), np.linspace(0.05, 0.95, 19))
    return [(float(rate), curve.miss_at(rate)) for rate in rates if rate * impostors > 0.999]


def worst(trials: Trials, merit: Floats, faces: FaceSet) -> list[Comparison]:
    """One comparison for each pair of people, so that no single mistake fills the list."""
    found: dict[frozenset[int], Comparison] = {}
    for index in np.argsort(merit, kind="stable"):
        source, probe = trials.sources[index], trials.probes[index]
        found.setdefault(
            frozenset(faces.people[[source, probe]].tolist()),
            Comparison(faces.label(source), faces.label(probe), float(trials.scores[index])),
        )
        if len(found) == WORST:
            break
    return list(found.values())


def score_pairs(described: Described, pairs: Pairs) -> Floats:
    """For each fold, a method learns only from people who are in none of its pairs."""
    people, scores = described.faces.people, np.full(len(pairs.fold), REFUSED)
    usable = described.usable[pairs.first] & described.usable[pairs.second]
    for fold in np.unique(pairs.fold):
        held = pairs.fold == fold
        seen = np.isin(people, people[np.concatenate([pairs.first[held], pairs.second[held]])])
        others = np.flatnonzero(described.usable & ~seen)
        if described.recognizer.learns and not others.size:
            raise TooFewError("this method learns, and a fold leaves nobody else to learn from")
        matcher = learn(described, others)
        for index in np.flatnonzero(held & usable):
            template = matcher.template(described.as_enrolled[[pairs.first[index]]])
            probe = described.as_probe[[pairs.second[index]]]
            scores[index] = scored(matcher, probe, template[None]).item()
    return scores


def listed_pairs(
    described: Described, pairs: Pairs, scores: Floats, threshold: float
) -> ListedPairs:
    """Of the pairs whose first photo takes part. The folds' thresholds come from all pairs."""
    faces = described.faces
    couples = np.sort(faces.people[np.stack([pairs.first, pairs.second], axis=1)])
    same, chosen = couples[:, 0] == couples[:, 1], np.isin(pairs.first, described.photos)
    foreign = chosen & ~same & (scores > REFUSED)
    trials = Trials(scores, pairs.second, pairs.first, np.ones(len(scores)))
    distinct = len(np.unique(couples[foreign], axis=0))
    compared = Compared(trials.where(chosen & same), trials.where(foreign), distinct)
    measured = verification(compared, faces, threshold, 1)
    right: Ints = cross_validated(scores, same.astype(np.intp), pairs.fold)[chosen]
    folds = pairs.fold[chosen]
    return ListedPairs(
        unusable=int(np.count_nonzero(scores[chosen] == REFUSED)),
        accuracy=success_rate(right, faces.people[pairs.first[chosen]]),
        by_fold=[float(right[folds == fold].mean()) for fold in np.unique(folds)],
        verification=measured,
    )
