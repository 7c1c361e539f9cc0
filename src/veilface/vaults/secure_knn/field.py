"""Exact arithmetic modulo the prime 2^31 - 1."""

import os

import numpy as np
from numpy.typing import ArrayLike, NDArray

P = 2**31 - 1
Residues = NDArray[np.uint32]  # Each below P.
Integers = NDArray[np.int64]


def residues(integers: ArrayLike) -> Residues:
    wide = np.asarray(integers, np.int64)
    return (wide - wide // P * P).astype(np.uint32)  # NumPy divides faster than it takes `%`.


def signed(values: Residues) -> Integers:
    """Residues above P/2 stand for negative numbers."""
    wide = values.astype(np.int64)
    return np.where(wide > P // 2, wide - P, wide)


def random_residues(*shape: int) -> Residues:
    """Each is within 2^-62 of uniform, since 2^64 = 4 modulo P."""
    words = np.frombuffer(os.urandom(8 * int(np.prod(shape))), np.int64)
    return residues(words).reshape(shape)


def product(left: Residues, right: Residues) -> Residues:
    """`left @ right`, for a vector or a matrix and a matrix of up to 2,000 rows.

    A sum takes over 70 bits. Wrapping integers give its low 32 exactly, and floats, which are
    then off by less than 2^31, give the rest.
    """
    low = np.einsum("...j,jn->...n", left, right)
    rough = np.einsum("...j,jn->...n", left.astype(np.float64), right.view(np.int32))
    high = np.rint((rough - low) / 2**32).astype(np.int64)
    return residues(2 * high + low)  # 2^32 = 2 modulo P.
