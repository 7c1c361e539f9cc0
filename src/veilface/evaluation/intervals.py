"""95% intervals from resampling people, since one person's trials succeed or fail together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from veilface.core.face import Floats
from veilface.evaluation.facesets import Ints

RESAMPLINGS = 300


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float

    def as_error_among(self, cases: int) -> Self:
        """Resampling cannot show an error that was never seen, so the bound is raised for it."""
        return replace(self, high=max(self.high, least_provable(cases)))

    def as_success_among(self, cases: int) -> Self:
        return replace(self, low=min(self.low, 1 - least_provable(cases)))


def least_provable(cases: int) -> float:
    """The rate at which `cases` independent tries show no error one time in twenty."""
    return float(1 - 0.05 ** (1 / cases)) if cases else 1.0


def resample(figures: Callable[[Floats], ArrayLike], people: int) -> list[Estimate]:
    """`figures` is told how many times each person counts. It gives NaN for "no trials"."""
    random = np.random.default_rng(0)
    values = np.asarray(figures(np.ones(people)))
    draws = (random.integers(people, size=people) for _ in range(RESAMPLINGS))
    rows = np.array([figures(np.bincount(draw, minlength=people) * 1.0) for draw in draws])
    estimates = []
    for value, column in zip(values, rows.T, strict=True):
        known = column[~np.isnan(column)]
        low, high = np.quantile(known, [0.025, 0.975]) if known.size else (value, value)
        estimates.append(Estimate(float(value), float(min(low, value)), float(max(high, value))))
    return estimates


def success_rate(right: Ints, people: Ints) -> Estimate:
    """The share of `right` outcomes, each of which belongs to one of `people`."""
    places = np.unique(people, return_inverse=True)[1]
    passed, tried = np.bincount(places, right), np.bincount(places)
    [rate] = resample(lambda copies: [copies @ passed / (copies @ tried)], len(tried))
    return rate.as_success_among(len(tried))
