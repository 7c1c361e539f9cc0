"""From float vectors to the integers that are shared (section 1)."""

import math

import numpy as np
from numpy.typing import NDArray

SCALE = 127
MAX_SQUARED_NORM = 1 << 14  # Keeps every score minus its threshold inside 16 bits.
MIN_SQUARED_NORM = 12288


def padded_width(dimensions: int) -> int:
    """The ring takes coordinates four at a time."""
    return -(-dimensions // 4) * 4


def quantise(unit_vectors: NDArray[np.floating]) -> NDArray[np.int8]:
    """Round each row to integers whose squared norm the guard accepts."""
    count, dimensions = unit_vectors.shape
    exact = np.zeros((count, padded_width(dimensions)))
    exact[:, :dimensions] = unit_vectors
    exact *= SCALE
    rounded = np.rint(exact)
    while (rows := np.flatnonzero(np.vecdot(rounded, rounded) > MAX_SQUARED_NORM)).size:
        columns = (np.abs(rounded[rows]) - np.abs(exact[rows])).argmax(axis=1)
        rounded[rows, columns] -= np.sign(rounded[rows, columns])
    return rounded.astype(np.int8)


def integer_threshold(cosine: float) -> int:
    return math.ceil(cosine * SCALE**2)
