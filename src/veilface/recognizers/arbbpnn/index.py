"""The paper's index: fuzzy c-means clusters (Bezdek, 1981), each keyed by its median."""

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats

CLUSTERS = 8
SEARCHED = 3
FUZZIFIER = 1.2  # At the usual 2, every membership comes out the same.
ITERATIONS = 150


def fuzzy_c_means(points: Floats, clusters: int = CLUSTERS, seed: int = 0) -> Floats:
    """Each point's membership of each cluster, as (points, clusters). Each row adds up to 1."""
    starts = np.random.default_rng(seed).permutation(len(points))[:clusters]
    memberships = _memberships(points, points[starts])
    for _ in range(ITERATIONS):
        weights = memberships**FUZZIFIER
        memberships = _memberships(points, weights.T @ points / weights.sum(axis=0)[:, None])
    return memberships


def _memberships(points: Floats, centres: Floats) -> Floats:
    squared = np.vecdot(points, points)[:, None] - 2 * points @ centres.T
    squared = np.maximum(squared + np.vecdot(centres, centres), 1e-9)
    closeness = (squared.min(axis=1, keepdims=True) / squared) ** (1 / (FUZZIFIER - 1))
    return np.asarray(closeness / closeness.sum(axis=1, keepdims=True))


class Index:
    """Files each of one or more points under its highest membership."""

    def __init__(self, points: Floats, clusters: int = CLUSTERS, seed: int = 0) -> None:
        points = points.astype(np.float64)
        spread = points.std(axis=0)
        self._centre, self._spread = points.mean(axis=0), np.where(spread > 1e-12, spread, 1)
        standard = (points - self._centre) / self._spread
        homes = fuzzy_c_means(standard, clusters, seed).argmax(axis=1)
        self.members = [np.flatnonzero(homes == home) for home in np.unique(homes)]
        self.keys = np.array([np.median(standard[members], axis=0) for members in self.members])

    def nearest(self, point: Floats, count: int = SEARCHED) -> NDArray[np.intp]:
        """The clusters whose keys are nearest, the nearest first."""
        apart = self.keys - (point - self._centre) / self._spread
        return np.argsort(np.vecdot(apart, apart))[:count]
