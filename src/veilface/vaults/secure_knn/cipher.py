"""Splitting and matrices: the scalar-product-preserving encryption of Wong et al., SIGMOD 2009."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError
from veilface.vaults.secure_knn.field import (
    Integers,
    Residues,
    product,
    random_residues,
    residues,
    signed,
)
from veilface.vaults.secure_knn.vectors import Vectors, extend_templates
from veilface.vaults.shared.randomness import KEY_BYTES, Stream


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class MatrixKey:
    """Every node holds the same one, and it decrypts every template."""

    splits: NDArray[np.bool_]  # S
    matrices: tuple[Residues, ...]  # M1 and M2, transposed.
    inverses: tuple[Residues, ...]  # Of those.

    @property
    def dimensions(self) -> int:
        return len(self.splits) - 1


def ciphertext_rows(dimensions: int) -> int:
    return 2 * (dimensions + 1)


def make_key(seed: bytes, dimensions: int) -> MatrixKey:
    """The same seed always gives the same key."""
    if len(seed) != KEY_BYTES:
        raise ProtocolError(f"a key's seed is {KEY_BYTES} bytes, not {len(seed)}")
    size = dimensions + 1
    stream = Stream(seed, b"secure-knn %d" % dimensions)
    splits = stream.fill(np.empty(size, np.uint8)) & 1 == 1
    matrices, inverses = zip(_invertible(stream, size), _invertible(stream, size), strict=True)
    return MatrixKey(splits, matrices, inverses)


def encrypt(key: MatrixKey, templates: Vectors) -> Residues:
    """Equation 14, c = (M1' Fa, M2' Fb), for (count, d) rows. Each gives one column."""
    if templates.shape[1:] != (key.dimensions,):
        raise ProtocolError(f"the nodes refused: a vector here has {key.dimensions} values")
    halves = _split(extend_templates(templates), key.splits[:, None])
    return np.vstack([product(*pair) for pair in zip(key.matrices, halves, strict=True)])


def decrypt(key: MatrixKey, columns: Residues) -> Vectors:
    first, second = map(product, key.inverses, np.split(columns, 2))
    joined = signed(residues(first.astype(np.int64) + key.splits[:, None] * second))
    return joined[:-1].T.astype(np.int16, order="C")


def trapdoor(key: MatrixKey, vector: Residues) -> Residues:
    """g = (M1^-1 ua, M2^-1 ub), split the opposite way, so that <c, g> = <F, u>."""
    halves = _split(vector.astype(np.int64), ~key.splits)
    return np.concatenate([product(*pair) for pair in zip(halves, key.inverses, strict=True)])


def _split(values: Integers, where: NDArray[np.bool_]) -> tuple[Residues, Residues]:
    """Two random parts of each value `where` says so, and elsewhere two copies."""
    part = random_residues(*values.shape)
    return residues(np.where(where, part, values)), residues(values - where * part)


def _invertible(stream: Stream, size: int) -> tuple[Residues, Residues]:
    """A random matrix and its inverse, from four shears. Inverting would take far longer.

    A shear adds random multiples of one half of the rows to the other, so subtracting undoes it.
    """
    upper, lower = np.array_split(np.arange(size), 2)
    shears = [
        (target, source, residues(stream.fill(np.empty((len(target), len(source)), "<i8"))))
        for target, source in [(upper, lower), (lower, upper)] * 2
    ]
    matrix, inverse = np.eye(size, dtype=np.uint32), np.eye(size, dtype=np.uint32)
    for rows, sign in ((matrix, 1), (inverse, -1)):
        for target, source, factors in shears[::sign]:
            added = product(factors, rows[source]).astype(np.int64)
            rows[target] = residues(rows[target] + sign * added)
    return matrix, inverse
