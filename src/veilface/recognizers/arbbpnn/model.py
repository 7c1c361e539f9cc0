"""The AR(2) model of a window (Eq. 9-18): x = lambda1 u + lambda2 v + noise.

x is a pixel, u the sum of its four edge neighbours and v that of its four diagonal ones, each
less the window's mean. Every window gives nine such equations, so its support is 5x5.
"""

from typing import NamedTuple

import numpy as np

from veilface.core.face import Floats
from veilface.recognizers.arbbpnn.windows import mirrored, shifted, window_sums

_FLAT = 1e-6  # A window whose sum of squares is below this has no coefficients.


class Windows(NamedTuple):
    """All that the model needs of each window. Every field is shaped like the planes."""

    mean: Floats
    x: Floats  # These three are the centre pixel's.
    u: Floats
    v: Floats
    xx: Floats  # These six are sums over the nine pixels.
    xu: Floats
    xv: Floats
    uu: Floats
    uv: Floats
    vv: Floats

    @property
    def deviation(self) -> Floats:
        return np.sqrt(self.xx / 8)

    @property
    def flat(self) -> np.ndarray:
        return self.xx < _FLAT


class Parameters(NamedTuple):
    alpha: Floats
    theta: Floats
    phi: Floats
    k: Floats

    def coefficients(self) -> tuple[Floats, Floats]:
        """lambda1 and lambda2 (Eq. 18)."""
        s1, s2 = shapes(self.alpha, self.theta, self.phi)
        return self.k * s1, self.k * s2


def shapes(alpha: Floats, theta: Floats, phi: Floats) -> tuple[Floats, Floats]:
    """s_r = sin(r theta) cos(r phi) / alpha^r, for r = 1 and 2."""
    return np.sin(theta) * np.cos(phi) / alpha, np.sin(2 * theta) * np.cos(2 * phi) / alpha**2


def windows_of(planes: Floats) -> Windows:
    level = planes.mean(axis=(-2, -1), keepdims=True)  # Taken off, to keep the squares small.
    padded = mirrored(planes - level, 2)
    x = shifted(padded, 0, 0)
    beside = padded[..., :-2] + padded[..., 2:]
    u = beside[..., 1:-1, :] + shifted(padded, -1, 0) + shifted(padded, 1, 0)
    v = beside[..., :-2, :] + beside[..., 2:, :]

    mean = window_sums(x) / 9
    su, sv = window_sums(u), window_sums(v)
    four = 4 * mean
    return Windows(
        mean=mean + level,
        x=shifted(x, 0, 0) - mean,
        u=shifted(u, 0, 0) - four,
        v=shifted(v, 0, 0) - four,
        xx=np.maximum(window_sums(x * x) - 9 * mean * mean, 0),
        xu=window_sums(x * u) - mean * su,
        xv=window_sums(x * v) - mean * sv,
        uu=np.maximum(window_sums(u * u) + four * (9 * four - 2 * su), 0),
        uv=window_sums(u * v) + four * (9 * four - su - sv),
        vv=np.maximum(window_sums(v * v) + four * (9 * four - 2 * sv), 0),
    )
