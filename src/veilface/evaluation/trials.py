"""Scored comparisons, kept in bounded memory however many there are."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats
from veilface.evaluation.facesets import Ints

KEPT = 100_000
REFUSED = -np.inf  # The score of a photo that could not be used.
_ROW = np.dtype([("badness", "f8"), ("probe", "i4"), ("source", "i4"), ("lot", "f8")])


class Trials(NamedTuple):
    scores: Floats
    probes: Ints  # The photo that was tried.
    sources: Ints  # The first photo of the template.
    weights: Floats  # How many comparisons each one stands for.

    @property
    def total(self) -> int:
        return round(float(self.weights.sum()))

    def where(self, chosen: NDArray[Any]) -> "Trials":
        return Trials(*(column[chosen] for column in self))


class Collector:
    """Keeps the `KEPT` worst trials, which decide all low rates, and as many others by lot."""

    def __init__(self, *, genuine: bool) -> None:
        self._sign = -1 if genuine else 1
        self._rows = np.empty(0, _ROW)
        self._seen = 0
        self._floor, self._cutoff = -np.inf, 1.0
        self._random = np.random.default_rng(0)

    def add(self, scores: Floats, probes: Ints, sources: Ints) -> None:
        self._seen += len(scores)
        badness, lots = self._sign * scores, self._random.random(len(scores))
        wanted = (badness >= self._floor) | (lots < self._cutoff)
        rows = np.empty(np.count_nonzero(wanted), _ROW)
        for name, column in zip(_ROW.names or (), (badness, probes, sources, lots), strict=True):
            rows[name] = column[wanted]
        self._rows = np.concatenate([self._rows, rows])
        if len(self._rows) > 4 * KEPT:
            self._thin()

    def trials(self) -> Trials:
        if self._seen > 2 * KEPT:
            self._thin()
        rows, weights = self._rows, np.ones(len(self._rows))
        if len(rows) < self._seen:
            weights[KEPT:] = (self._seen - KEPT) / (len(rows) - KEPT)
        return Trials(self._sign * rows["badness"], rows["probe"], rows["source"], weights)

    def _thin(self) -> None:
        """Leave the worst trials, followed by the others whose lots are lowest."""
        order = np.argpartition(-self._rows["badness"], KEPT - 1)
        worst, others = self._rows[order[:KEPT]], self._rows[order[KEPT:]]
        self._floor = worst["badness"].min()
        if len(others) > KEPT:
            self._cutoff = min(self._cutoff, np.partition(others["lot"], KEPT)[KEPT])
        self._rows = np.concatenate([worst, others[others["lot"] < self._cutoff]])
