"""Sliding 3x3 windows over stacks of planes, which are shaped (..., height, width)."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats

T = TypeVar("T", bound=np.generic)


def mirrored(planes: NDArray[T], border: int = 1) -> NDArray[T]:
    """Add a border that mirrors the picture without repeating its edge."""
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(border, border)] * 2, mode="reflect")


def shifted(padded: NDArray[T], down: int, right: int, border: int = 1) -> NDArray[T]:
    """Each pixel's neighbour at this offset, as a view without the border."""
    height, width = padded.shape[-2:]
    return padded[
        ..., border + down : height - border + down, border + right : width - border + right
    ]


def window_sums(padded: Floats) -> Floats:
    """The sum of each 3x3 window that fits, so the result loses a border of one pixel."""
    rows = padded[..., :-2, :] + padded[..., 1:-1, :]
    rows += padded[..., 2:, :]
    sums = rows[..., :-2] + rows[..., 1:-1]
    sums += rows[..., 2:]
    return sums
