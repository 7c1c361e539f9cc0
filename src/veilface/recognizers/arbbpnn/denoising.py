"""Removing impulses in the manner of support vector data description (Eq. 1-8 and 44).

In one dimension the smallest enclosing ball is an interval: here, the one that holds a window's
five central values, widened by a tolerance.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np

from veilface.core.face import Pixels
from veilface.recognizers.arbbpnn.windows import mirrored, shifted

TOLERANCE = 20  # Grey levels.
MAX_PASSES = 5
BAND = (0.95, 1.05)  # A ratio in here counts as settled, in Eq. 17 too.


def denoise(pixels: Pixels) -> Pixels:
    """Clean each channel of a (height, width, channels) picture until it settles."""
    return np.dstack([[*passes(plane)][-1] for plane in pixels.transpose(2, 0, 1)])


def passes(plane: Pixels) -> Iterator[Pixels]:
    """Yield the plane after each pass, until one barely moves its coefficient of variation."""
    before = _variation(plane)
    for _ in range(MAX_PASSES):
        plane = replace_outliers(plane)
        yield plane
        after = _variation(plane)
        if BAND[0] * after <= before <= BAND[1] * after:
            return
        before = after


def replace_outliers(plane: Pixels) -> Pixels:
    """Replace each pixel outside its window's ball by the median of the values inside."""
    padded = mirrored(plane)
    ranked = [shifted(padded, *offset) for offset in product((-1, 0, 1), repeat=2)]
    for step in range(9):  # An odd-even sort of whole planes is far quicker than one per window.
        for i in range(step % 2, 8, 2):
            ranked[i : i + 2] = np.minimum(*ranked[i : i + 2]), np.maximum(*ranked[i : i + 2])
    low, high = ranked[2].astype(np.int16) - TOLERANCE, ranked[6].astype(np.int16) + TOLERANCE
    outliers = np.nonzero((plane < low) | (plane > high))

    values = np.array([rank[outliers] for rank in ranked], np.int16)
    first, last = (values < low[outliers]).sum(axis=0), (values <= high[outliers]).sum(axis=0) - 1
    middle = np.take_along_axis(values, np.array([first + last, first + last + 1]) // 2, axis=0)
    cleaned = plane.copy()
    cleaned[outliers] = np.rint(middle.mean(axis=0))
    return cleaned


def _variation(plane: Pixels) -> float:
    return float(plane.std() / (plane.mean() or 1))
