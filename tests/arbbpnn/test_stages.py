"""Each stage against worked examples, and against plain loops that follow the definitions."""

import colorsys
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.linalg import toeplitz
from statsmodels.tsa.arima_process import arma_acf

from tests.support.data import people
from veilface.experiments.arbbpnn.stages import psnr
from veilface.recognizers.arbbpnn import backpropagation, bayes, denoising, texture
from veilface.recognizers.arbbpnn.channels import (
    luma_of,
    to_channels,
    without_false_colour,
    without_tint,
)
from veilface.recognizers.arbbpnn.crops import ready_crop
from veilface.recognizers.arbbpnn.model import Parameters, windows_of

PATCH = np.array(
    [
        [52, 55, 61, 66, 70],
        [54, 60, 68, 75, 80],
        [58, 67, 79, 90, 96],
        [63, 76, 92, 108, 117],
        [66, 82, 101, 121, 133],
    ],
    float,
)
patches = arrays(np.uint8, (5, 5), fill=st.nothing())


def face():
    return ready_crop(people()[0][0])[..., :1]


def test_the_worked_example():
    windows = windows_of(PATCH)
    lambdas = bayes.estimate(windows).coefficients()
    rhos = texture.autocorrelations(*lambdas)

    def centre(*maps):
        return [plane[2, 2] for plane in maps]

    assert centre(windows.mean, windows.deviation) == pytest.approx([79.4444, 14.9174], abs=5e-5)
    sums = [1780.222, 6514.333, 5928.889, 23862.111, 21733.333, 19811.556]
    assert centre(*windows[-6:]) == pytest.approx(sums, abs=5e-4)
    assert centre(*lambdas, *rhos) == pytest.approx([0.3406, -0.07419, 0.31708, 0.03381], abs=6e-6)
    assert centre(texture.correlatedness(*rhos)) == pytest.approx([0.1436], abs=5e-5)
    assert not texture.is_texture(*rhos, windows.deviation)[2, 2]


def by_definition(patch):
    """The posterior means of alpha, theta and phi at the centre of a 5x5 patch."""
    mean, inner = patch[1:4, 1:4].mean(), list(product((1, 2, 3), repeat=2))
    f = patch - mean
    x = np.array([f[i, j] for i, j in inner])
    u = np.array([f[i - 1, j] + f[i + 1, j] + f[i, j - 1] + f[i, j + 1] for i, j in inner])
    v = np.array([f[i - 1 : i + 2 : 2, j - 1 : j + 2 : 2].sum() for i, j in inner])
    beta = x.var(ddof=1) / max(mean, 1)

    def posterior_mean(alphas):
        grid = list(product(alphas, np.arange(0.5, 9) * np.pi / 9, np.arange(0.5, 4) * np.pi / 8))
        weights = []
        for alpha, theta, phi in grid:
            s1, s2 = (np.sin(r * theta) * np.cos(r * phi) / alpha**r for r in (1, 2))
            z = s1 * u + s2 * v
            a = max(z @ z, 1e-12)
            residual = max(x @ x - (x @ z) ** 2 / a, 0) + 0.75
            weights.append(np.exp(-beta * (alpha - alphas[0])) * residual**-4.5 * a**-0.5)
        return np.average(grid, axis=0, weights=weights)

    alpha = posterior_mean(np.arange(1.25, 5, 0.5))[0]
    return posterior_mean([alpha])


@given(st.integers(0, 2**32 - 1), st.sampled_from([3, 30, 255]))
def test_the_bayes_stages_follow_their_definition(seed, contrast):
    patch = np.random.default_rng(seed).uniform(0, contrast, (5, 5))
    found = [plane[2, 2] for plane in bayes.estimate(windows_of(patch))[:3]]
    assert found == pytest.approx(by_definition(patch), abs=2e-3)


@given(st.one_of(patches, arrays(np.uint8, (5, 5), elements=st.sampled_from([0, 255]))))
def test_any_patch_gives_stationary_features_of_one_class(patch):
    windows = windows_of(patch[None].astype(float))
    estimates = bayes.estimate(windows)
    for parameters in (estimates, backpropagation.settle(windows, estimates)[0]):
        vectors = texture.observations(windows, parameters)
        assert (np.abs(vectors) < 1).all()
        assert not (vectors[:2].any(axis=0) & vectors[2:].any(axis=0)).any()
        assert not vectors[:, windows.flat[0]].any()


@given(st.floats(-0.95, 0.95), st.floats(-0.95, 0.95))
def test_autocorrelations_are_those_of_an_ar2_process(share, lambda2):
    lambda1 = share * (1 - lambda2)
    rhos = texture.autocorrelations(np.array(lambda1), np.array(lambda2))
    assert rhos == pytest.approx(arma_acf([1, -lambda1, -lambda2], [1], 3)[1:], abs=1e-8)


@given(st.floats(-0.8, 0.8), st.floats(-0.75, 0.75))
def test_correlatedness_comes_from_the_determinant(rho1, rho2):
    matrix = toeplitz([1, rho1 * np.sqrt(11 / 8), rho2 * np.sqrt(11 / 7)])
    expected = 1 - np.sqrt(max(np.linalg.det(matrix), 0))
    assert texture.correlatedness(rho1, rho2) == pytest.approx(expected, abs=1e-6)


def scanned(centres, estimates):
    """The paper's loop along one row, a window at a time."""

    def error_and_fit(centre, parameters):
        (mean, x, u, v), (alpha, theta, phi, k) = centre, parameters
        s1, s2 = (np.sin(r * theta) * np.cos(r * phi) / alpha**r for r in (1, 2))
        g = mean + k * (s1 * u + s2 * v)
        return abs(mean + x - g), 0.95 * g <= mean + x <= 1.05 * g

    seeds = backpropagation.SEEDS
    for centre, estimate in zip(centres, estimates, strict=True):
        tries = [np.r_[estimate[:known], seeds[known:]] for known in (1, 3, 4)]
        layer = next((n for n, p in enumerate(tries, 1) if error_and_fit(centre, p)[1]), 4)
        chosen, seeds = tries[min(layer, 3) - 1], backpropagation.SEEDS
        if layer == 4:
            seeds = estimate / 2
            step = min((0.01, -0.01), key=lambda step: error_and_fit(centre, chosen + step)[0])
            for _ in range(20):
                error, fits = error_and_fit(centre, chosen)
                if fits or error_and_fit(centre, chosen + step)[0] >= error:
                    break
                chosen = chosen + step
        yield *chosen, layer


def test_the_early_exit_and_the_update_equal_a_scan():
    windows = windows_of(to_channels(face())[0, 20:60])
    estimates = Parameters(*np.array(bayes.estimate(windows), float))
    parameters, layers = backpropagation.settle(windows, estimates)
    rows = zip(np.dstack(windows[:4]), np.dstack(estimates), strict=True)
    expected = np.array([list(scanned(*row)) for row in rows])

    assert set(layers.ravel()) == {1, 2, 3, 4}
    assert np.dstack([*parameters, layers]) == pytest.approx(expected)
    moved = np.abs(parameters.alpha - estimates.alpha)
    assert moved.max() == pytest.approx(20 * 0.01, abs=1e-5)


@given(patches)
def test_a_pass_replaces_just_the_pixels_outside_their_ball(plane):
    padded, expected = np.pad(plane.astype(int), 1, "reflect"), plane.copy()
    for i, j in np.ndindex(plane.shape):
        window = np.sort(padded[i : i + 3, j : j + 3], axis=None)
        middle, radius = (window[2] + window[6]) / 2, (window[6] - window[2]) / 2 + 20
        if abs(plane[i, j] - middle) > radius:
            expected[i, j] = np.rint(np.median(window[abs(window - middle) <= radius]))
    assert (denoising.replace_outliers(plane) == expected).all()


def test_denoising_removes_impulses_and_spares_a_clean_face():
    clean, random = face(), np.random.default_rng(0)
    impulses = 255 * random.integers(2, size=clean.shape, dtype=np.uint8)
    noisy = np.where(random.random(clean.shape) < 0.05, impulses, clean)

    assert psnr(denoising.denoise(noisy), clean) > psnr(noisy, clean) + 14
    assert (denoising.denoise(clean) != clean).mean() < 0.01
    assert [len([*denoising.passes(picture[..., 0])]) for picture in (clean, noisy)] == [1, 2]


@given(st.tuples(*[st.integers(0, 255)] * 3))
def test_channels_follow_their_formulas(rgb):
    red, green, blue = rgb
    hue, saturation, _ = colorsys.rgb_to_hsv(*rgb)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    found = to_channels(np.full((88, 64, 3), rgb, np.uint8))[:, 0, 0]
    rest = [255 * saturation, luma, 128 + (blue - luma) / 1.772, 128 + (red - luma) / 1.402]

    assert np.cos((found[0] / 255 - hue - 0.5) * 2 * np.pi) == pytest.approx(1)
    assert found[1:] == pytest.approx(rest, abs=1e-3)


def test_grey_and_sepia_have_one_channel_and_colour_has_five():
    lights = (1, 1, 1), (1, 0.9, 0.8), np.linspace((1, 0.9, 0.6), (0.9, 0.9, 1), 92)
    grey, sepia, colour = (
        to_channels(without_tint((face() * light).astype(np.uint8))) for light in lights
    )

    assert (grey.shape, sepia.shape, colour.shape) == ((1, 88, 64), (1, 88, 64), (5, 88, 64))
    assert luma_of(sepia) == pytest.approx(0.9185 * luma_of(grey), abs=1.5)
    assert luma_of(colour) == pytest.approx(0.9 * luma_of(grey), abs=4)
    stored = [without_false_colour((face() * light).astype(np.uint8)) for light in lights]
    assert [picture.shape[2] for picture in stored] == [1, 3, 3]
