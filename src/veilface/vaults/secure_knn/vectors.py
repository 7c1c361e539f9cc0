"""The integer vectors that the scheme works on, and its twin in the clear."""

import math

import numpy as np
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError
from veilface.vaults.secure_knn.field import Integers

SCALE = 1024
SLACK = 12  # Rounding 512 values changes a length by less.
MAX_SCORE = 2 * (SCALE + SLACK) ** 2
Vectors = NDArray[np.int16]


def quantise(unit_vectors: NDArray[np.floating]) -> Vectors:
    """What an edge sends."""
    return np.rint(unit_vectors * SCALE).astype(np.int16)


def extend_templates(templates: Vectors) -> Integers:
    """Equations 12 and 13, F = (f, |f|), as the columns of a (d + 1, count) array."""
    return np.vstack([templates.T, np.rint(_lengths(templates)).astype(np.int64)])


def extend_probe(probe: Vectors, threshold: float) -> Integers:
    """Equation 15, Q = (q, -tau |q|), so that <F, Q> = |f| |q| (cosine - tau)."""
    if not 0 < threshold <= 1:
        raise ProtocolError(f"a threshold is a cosine above 0, not {threshold}")
    return np.append(probe.astype(np.int64), -math.ceil(threshold * float(_lengths(probe))))


def hits(scores: Integers) -> NDArray[np.intp]:
    """Which candidates matched. Zero must not, since it is the score of an empty slot."""
    return np.flatnonzero(scores > 0)


def plain_scores(templates: Vectors, probe: Vectors, threshold: float) -> Integers:
    """The plaintext twin: what the nodes' answers must add up to."""
    return extend_probe(probe, threshold) @ extend_templates(templates)


def _lengths(vectors: Vectors) -> NDArray[np.float64]:
    lengths: NDArray[np.float64] = np.linalg.norm(vectors.astype(np.float64), axis=-1)
    if (np.abs(lengths - SCALE) > SLACK).any():
        raise ProtocolError("the nodes refused: the vector is not of unit length")
    return lengths
