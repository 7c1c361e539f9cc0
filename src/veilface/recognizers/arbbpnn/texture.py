"""From AR coefficients to autocorrelations, shape or texture, and the feature vectors."""

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats
from veilface.recognizers.arbbpnn.model import Parameters, Windows

TEXTURE_LEVEL = 0.15  # Part of the features, whatever the level at which they are matched.
_STATIONARY = 0.99


def autocorrelations(lambda1: Floats, lambda2: Floats) -> tuple[Floats, Floats]:
    """rho1 and rho2 by Yule-Walker (Eq. 26-30), once the model is clipped to be stationary."""
    lambda2 = np.clip(lambda2, -_STATIONARY, _STATIONARY)
    rho1 = np.clip(lambda1 / (1 - lambda2), -_STATIONARY, _STATIONARY)
    return rho1, rho1 * rho1 * (1 - lambda2) + lambda2


def correlatedness(rho1: Floats, rho2: Floats) -> Floats:
    """AC (Eq. 31, 32): 1 less the root of the determinant of the 3x3 correlation matrix."""
    r1 = np.clip(rho1 * (11 / 8) ** 0.5, -0.999, 0.999)
    r2 = np.clip(rho2 * (11 / 7) ** 0.5, -0.999, 0.999)
    return np.asarray(1 - np.sqrt(np.maximum(1 - 2 * r1 * r1 * (1 - r2) - r2 * r2, 0)))


def is_texture(rho1: Floats, rho2: Floats, deviation: Floats) -> NDArray[np.bool_]:
    """A window that is not texture is shape. Strong edges are."""
    return correlatedness(rho1, rho2) > TEXTURE_LEVEL * deviation / 3


def observations(windows: Windows, parameters: Parameters) -> Floats:
    """Each pixel's feature vector (Eq. 45), as (20, height, width), or 4 for grey.

    The shape pairs (rho1, rho2) come first, in channel order, and then the texture pairs. Each
    channel fills the pair of its class and leaves the other at zero.
    """
    rho1, rho2 = autocorrelations(*parameters.coefficients())
    texture = is_texture(rho1, rho2, windows.deviation)[:, None]
    pairs = np.stack([rho1, rho2], axis=1)
    return np.concatenate([pairs * ~texture, pairs * texture]).reshape(-1, *rho1.shape[1:])
