"""The trade-off between the two errors. A score that reaches the threshold is accepted."""

from typing import NamedTuple

import numpy as np

from veilface.core.face import Floats
from veilface.evaluation.facesets import Ints
from veilface.evaluation.trials import REFUSED, Trials


class Curve(NamedTuple):
    """Both rates at each distinct score, rising, and last at infinity."""

    thresholds: Floats
    false_matches: Floats
    misses: Floats

    def at(self, threshold: float) -> tuple[float, float]:
        """The rates of false matches and of misses."""
        index = np.searchsorted(self.thresholds, threshold)
        return float(self.false_matches[index]), float(self.misses[index])

    def auc(self) -> float:
        return float(np.trapezoid(self.misses - 1, self.false_matches))

    def eer(self) -> float:
        """Where the line through the curve's points has equal rates."""
        return float(np.interp(0, self.misses - self.false_matches, self.misses))

    def miss_at(self, false_match_rate: float) -> float:
        lowest = int(self.thresholds[0] == REFUSED)  # No threshold accepts an unusable photo.
        return float(self.misses[max(lowest, self._first_within(false_match_rate))])

    def threshold_for(self, false_match_rate: float) -> float:
        """The lowest threshold that keeps to a rate below 1."""
        refused = self.thresholds[self._first_within(false_match_rate) - 1]
        return float(np.nextafter(refused, np.inf))

    def _first_within(self, false_match_rate: float) -> int:
        return int(np.argmax(self.false_matches <= false_match_rate * (1 + 1e-12)))


class Tally:
    """Trials that are sorted once, to be counted again for each resampling of the people."""

    def __init__(self, genuine: Trials, impostor: Trials, people: Ints) -> None:
        self._thresholds = np.unique(np.concatenate([genuine.scores, impostor.scores, [np.inf]]))
        photos = np.concatenate([genuine.probes, impostor.probes, impostor.sources])
        present = np.unique(people[photos])
        self.people = len(present)
        self._genuine, self._impostor = genuine, impostor
        self._places = [np.searchsorted(self._thresholds, t.scores) for t in (genuine, impostor)]
        self._claimant, self._intruder, self._victim = (
            np.searchsorted(present, people[column])
            for column in (genuine.probes, impostor.probes, impostor.sources)
        )

    def curve(self, copies: Floats) -> Curve:
        """Each person counts `copies` times. A rate is NaN if that leaves it no trials."""
        genuine = self._genuine.weights * copies[self._claimant]
        impostor = self._impostor.weights * copies[self._intruder] * copies[self._victim]
        accepted, false_matches = map(self._reaching, self._places, (genuine, impostor))
        return Curve(self._thresholds, false_matches, 1 - accepted)

    def _reaching(self, places: Ints, weights: Floats) -> Floats:
        reaching = np.bincount(places, weights, len(self._thresholds))[::-1].cumsum()[::-1]
        return np.asarray(reaching / (reaching[0] or np.nan))


def cross_validated(scores: Floats, same: Ints, folds: Ints) -> Ints:
    """Whether each pair is judged rightly, at the threshold that is best on the other folds."""
    right = np.zeros(len(scores), np.intp)
    for fold in np.unique(folds):
        held, known = folds == fold, (folds != fold) & np.isfinite(scores)
        values, places = np.unique(scores[known], return_inverse=True)
        gain = np.bincount(places, 1 - 2 * same[known], len(values)).cumsum()
        lowest = np.finfo(np.float64).min
        candidates = np.concatenate([[lowest], (values[:-1] + values[1:]) / 2, [np.inf]])
        threshold = candidates[np.argmax([0, *gain])]
        right[held] = (scores[held] >= threshold) == same[held]
    return right
