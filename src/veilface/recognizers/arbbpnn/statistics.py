"""The two-sample tests: Box's M for covariances (Eq. 36-41), Hotelling's T2 for means (Eq. 42)."""

from typing import NamedTuple, Self

import numpy as np

from veilface.core.face import Floats


class Sample(NamedTuple):
    """Fields may have leading axes, to hold many samples."""

    size: Floats
    mean: Floats
    covariance: Floats  # Unbiased.

    @classmethod
    def of(cls, observations: Floats) -> Self:
        """From a (variables, observations) array."""
        size = np.array(observations.shape[1], np.float64)
        return cls(size, observations.mean(axis=1, dtype=np.float64), np.cov(observations))

    def pooled(self) -> "Sample":
        """The one sample that holds the observations of all those along the first axis."""
        size = self.size.sum()
        mean = self.size @ self.mean / size
        apart = self.mean - mean
        scatter = np.tensordot(self.size - 1, self.covariance, 1) + (self.size * apart.T) @ apart
        return Sample(size, mean, scatter / (size - 1))


class Statistic(NamedTuple):
    value: Floats
    freedom: int

    @property
    def p_value(self) -> Floats:
        """The upper tail of chi-squared. The samples pass at any level up to this."""
        from scipy.special import chdtrc

        return np.asarray(chdtrc(self.freedom, np.maximum(self.value, 0)))


def box_m(first: Sample, second: Sample) -> Statistic:
    """M, with Box's correction."""
    p, n1, n2 = first.mean.shape[-1], first.size - 1, second.size - 1
    correction = (2 * p * p + 3 * p - 1) / (6 * (p + 1)) * (1 / n1 + 1 / n2 - 1 / (n1 + n2))
    m = (
        (n1 + n2) * _log_determinant(_common_covariance(first, second))
        - n1 * _log_determinant(first.covariance)
        - n2 * _log_determinant(second.covariance)
    )
    return Statistic((1 - correction) * m, p * (p + 1) // 2)


def hotelling_t2(first: Sample, second: Sample, distance: Floats | None = None) -> Statistic:
    """Give `distance` if `squared_distance` is known already."""
    distance = squared_distance(first, second) if distance is None else distance
    scale = first.size * second.size / (first.size + second.size)
    return Statistic(scale * distance, first.mean.shape[-1])


def squared_distance(first: Sample, second: Sample) -> Floats:
    """Mahalanobis's D2 between the means, under their common covariance."""
    apart = first.mean - second.mean
    solved = np.linalg.solve(_common_covariance(first, second), apart[..., None])
    return np.asarray(np.vecdot(apart, solved[..., 0]))


def _common_covariance(first: Sample, second: Sample) -> Floats:
    share = np.asarray((first.size - 1) / (first.size + second.size - 2))[..., None, None]
    return np.asarray(share * first.covariance + (1 - share) * second.covariance)


def _log_determinant(covariance: Floats) -> Floats:
    root = np.linalg.cholesky(covariance)
    return np.asarray(2 * np.log(root.diagonal(axis1=-2, axis2=-1)).sum(axis=-1))
