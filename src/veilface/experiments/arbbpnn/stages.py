"""The paper's stages, one at a time: how long each takes, and what it does to a face."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.recognizers.arbbpnn import paper
from veilface.recognizers.arbbpnn.backpropagation import settle
from veilface.recognizers.arbbpnn.bayes import estimate
from veilface.recognizers.arbbpnn.channels import luma_of, to_channels, without_false_colour
from veilface.recognizers.arbbpnn.denoising import denoise, passes
from veilface.recognizers.arbbpnn.model import windows_of
from veilface.recognizers.arbbpnn.texture import autocorrelations, is_texture, observations

T = TypeVar("T")
NOISY_SHARE = 0.1
SEARCHED = 1000


def seconds_by_stage(crops: Sequence[Pixels]) -> dict[str, float]:
    """Each stage's median processor time for one face."""
    samples: dict[str, list[float]] = {}

    def timed(stage: str, work: Callable[..., T], *arguments: Any) -> T:
        start, result = time.thread_time(), work(*arguments)
        samples.setdefault(stage, []).append(time.thread_time() - start)
        return result

    for crop in crops:
        clean = timed("denoising", denoise, without_false_colour(crop))
        windows = timed("window sums", windows_of, timed("channels", to_channels, clean))
        estimates = timed("Bayes stages", estimate, windows)
        parameters = timed("early exit and update", settle, windows, estimates)[0]
        vectors = timed("shape or texture", observations, windows, parameters)
        row = timed("mean and covariance", paper.row_of, vectors)
        rows = np.tile(row, (SEARCHED, 1))  # A match runs both tests, so it costs the most.
        timed(
            f"both tests, {SEARCHED:,} templates", paper.TwoSampleMatcher().scores, rows[:1], rows
        )
    return {stage: float(np.median(taken)) for stage, taken in samples.items()}


def denoising_steps(crop: Pixels) -> list[tuple[Pixels, str]]:
    """The paper's Fig. 6: a face with impulse noise, and each pass until the stopping rule."""
    random = np.random.default_rng(0)
    impulses = 255 * random.integers(2, size=crop.shape, dtype=np.uint8)
    noisy = np.where(random.random(crop.shape) < NOISY_SHARE, impulses, crop)
    planes = [list(passes(plane)) for plane in noisy.transpose(2, 0, 1)]
    steps = [(noisy, f"{NOISY_SHARE:.0%} impulses")]
    for number in range(1, max(map(len, planes)) + 1):
        steps.append((np.dstack([plane[:number][-1] for plane in planes]), f"pass {number}"))
    return [
        (crop, "clean"),
        *((step, f"{name}: {psnr(step, crop):.1f} dB") for step, name in steps),
    ]


def psnr(picture: Pixels, truth: Pixels) -> float:
    error = np.mean((picture.astype(np.float64) - truth) ** 2)
    return float(10 * np.log10(255**2 / error)) if error else np.inf


def shape_and_texture(crop: Pixels) -> list[tuple[Pixels, str]]:
    """The paper's Fig. 7: Y, and the pixels of each class in white."""
    luma = luma_of(to_channels(denoise(without_false_colour(crop))))
    windows = windows_of(luma[None])
    estimates = estimate(windows)
    maps: list[tuple[Floats, str]] = [(luma, "Y")]
    for parameters, how in ((settle(windows, estimates)[0], ""), (estimates, ", no loop")):
        texture = is_texture(*autocorrelations(*parameters.coefficients()), windows.deviation)[0]
        for kind, chosen in (("shape", ~texture), ("texture", texture)):
            maps.append((255.0 * chosen, f"{kind}{how}: {chosen.mean():.0%}"))
    return [(plane.repeat(2, 0).repeat(2, 1).astype(np.uint8), name) for plane, name in maps]
