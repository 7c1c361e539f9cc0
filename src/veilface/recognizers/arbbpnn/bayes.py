"""The staged Bayes estimates of alpha, theta, phi and K (Eq. 13, 14, 19 and 20).

With z = s1 u + s2 v, a = sum(z z), b = sum(x z) and the residual C = sum(x x) - b b / a, the
posterior of (alpha, theta, phi) is proportional to exp(-beta (alpha - 1)) C^(-9/2) a^(-1/2).
"""

import numpy as np

from veilface.core.face import Floats
from veilface.recognizers.arbbpnn.model import Parameters, Windows, shapes

ALPHAS = np.arange(1.25, 5, 0.5)
THETAS = np.repeat((np.arange(9) + 0.5) * np.pi / 9, 4)
PHIS = np.tile((np.arange(4) + 0.5) * np.pi / 8, 9)
ROUNDING_NOISE = 0.75  # Added to C: nine pixels, each with a variance of 1/12.
_TINY = 1e-12
_CELLS = 9 * 2**13  # Windows times grid points at a time, so that they stay in the cache.


def estimate(windows: Windows) -> Parameters:
    """Run all three stages on every window. K is 0 where the window is flat."""
    forms = _quadratic_forms(windows)
    alpha = _alpha(windows, forms)
    theta, phi = _angles(forms, alpha)
    alpha, theta, phi = (value.reshape(windows.xx.shape) for value in (alpha, theta, phi))
    s1, s2 = shapes(alpha, theta, phi)
    a = s1 * (s1 * windows.uu + 2 * s2 * windows.uv) + s2 * (s2 * windows.vv)
    b = s1 * windows.xu + s2 * windows.xv
    k = np.where(windows.flat, 0, b / np.maximum(a, _TINY))
    return Parameters(alpha, theta, phi, k.astype(np.float32))


def _alpha(windows: Windows, forms: Floats) -> Floats:
    """Its posterior mean over the whole grid."""
    likelihoods = _weighted_sums(forms, ALPHAS, np.ones((1, len(THETAS))))[:, 0]
    beta = (windows.xx / 8 / np.maximum(windows.mean, 1)).ravel()
    # The prior falls by one factor from each alpha to the next, which suits Horner's rule.
    fall = np.exp(-np.minimum(beta * (ALPHAS[1] - ALPHAS[0]), 50))
    mass, moment = np.zeros((2, len(beta)))
    for alpha, likelihood in zip(ALPHAS[::-1], likelihoods[::-1], strict=True):
        mass, moment = mass * fall + likelihood, moment * fall + alpha * likelihood
    return np.asarray(moment / mass, np.float32)


def _angles(forms: Floats, alpha: Floats) -> Floats:
    """The posterior means of theta and phi at each window's own alpha."""
    at_alpha = forms * np.array([np.ones_like(alpha), 1 / alpha, 1 / alpha**2], np.float32)
    sums = _weighted_sums(at_alpha, np.ones(1), np.array([np.ones_like(PHIS), THETAS, PHIS]))[0]
    return np.asarray(sums[1:] / sums[0])


def _quadratic_forms(windows: Windows) -> Floats:
    """Both a and a C are quadratic in (s1, s2): their coefficients, as (2, 3, windows)."""
    xx, xu, xv, uu, uv, vv = (field.ravel() for field in windows[-6:])
    total, scale = xx + ROUNDING_NOISE, 1 / (uu + vv + _TINY)  # Scale cancels in every mean.
    forms = np.empty((2, 3, len(xx)), np.float32)
    forms[0] = uu * scale, uv * scale, vv * scale
    forms[1] = [(total * a - b) * scale for a, b in ((uu, xu * xu), (uv, xu * xv), (vv, xv * xv))]
    # Keep both forms positive definite in single precision, where u and v are collinear too.
    forms[:, ::2] = np.abs(forms[:, ::2]) + np.float32(_TINY)
    bound = np.sqrt(forms[:, 0] * forms[:, 2]) * np.float32(1 - 1e-6)
    np.clip(forms[:, 1], -bound, bound, out=forms[:, 1])
    return forms


def _monomials(alphas: Floats) -> Floats:
    """s1 s1, 2 s1 s2 and s2 s2, as (alphas, angles, 3)."""
    s1, s2 = shapes(alphas[:, None], THETAS, PHIS)
    return np.stack([s1 * s1, 2 * s1 * s2, s2 * s2], axis=-1).astype(np.float32)


def _weighted_sums(forms: Floats, alphas: Floats, values: Floats) -> Floats:
    """Sum each row of `values` over the angles, weighted by likelihood: (alphas, rows, windows)."""
    grid, values = _monomials(alphas).reshape(-1, 3), values.astype(np.float32)
    count, step = forms.shape[-1], _CELLS // len(grid)
    sums = np.empty((len(alphas), len(values), count), np.float32)
    scratch = np.empty(2 * _CELLS, np.float32)
    for start in range(0, count, step):
        part = forms[..., start : start + step]
        both = scratch[: 2 * len(grid) * part.shape[-1]].reshape(2, len(grid), -1)
        weight, ac = np.matmul(grid, part, out=both)
        # C^(-9/2) a^(-1/2) = (a / aC)^4 / sqrt(aC), which needs no general power.
        weight /= ac
        np.square(weight, out=weight)
        np.square(weight, out=weight)
        weight /= np.sqrt(ac, out=ac)
        sums[..., start : start + step] = values @ weight.reshape(len(alphas), len(THETAS), -1)
    return sums
