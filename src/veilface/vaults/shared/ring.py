"""Shamir sharing over the Galois ring GR(2^16, 4), as 4x4 uint16 matrices (section 2).

After Bloemen et al., "Large-Scale MPC: Scaling Private Iris Code Uniqueness Checks to Millions
of Users", arXiv 2405.04463.
"""

import os
from collections.abc import Mapping, Sequence
from functools import cache, reduce

import numpy as np
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError

Words = NDArray[np.uint16]

NODE_IDS = range(1, 16)  # The share at point 0 would be the secret itself.
_ONE = np.eye(4, dtype=np.uint16)
_X = np.array([[0, 0, 0, 1], [1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]], np.uint16)  # X^4 = X + 1


@cache
def point(node: int) -> Words:
    """A_j: the polynomial in X whose coefficients are the bits of the node's id."""
    if node not in NODE_IDS:
        raise ProtocolError(f"node ids run from 1 to 15; {node} is not one")
    powers = [np.linalg.matrix_power(_X, k) for k in range(4) if node >> k & 1]
    return np.asarray(np.sum(powers, axis=0, dtype=np.uint16))


def inverse(element: Words) -> Words:
    """A^14 is the inverse mod 2, and each Newton step doubles the bits that are right."""
    result: Words = np.linalg.matrix_power(element, 14)
    for _ in range(4):
        result = result @ (2 * _ONE - element @ result)
    return result


@cache
def lagrange(nodes: tuple[int, ...], node: int, at: int | None = None) -> Words:
    """L[S, j]: this node's weight when `nodes` interpolate the secret, or another node's share."""
    weight, target = _ONE, 0 * _ONE if at is None else point(at)
    for other in nodes:
        if other != node:
            weight = weight @ (target - point(other)) @ inverse(point(node) - point(other))
    return weight


def times(element: Words, vectors: Words) -> Words:
    """Multiply a (d,) vector, or each column of a (d, n) array, by a ring element."""
    product: Words = np.einsum("ab,bn->an", element, vectors.reshape(4, -1))
    return product.reshape(vectors.shape)


def deal(secret: Words, degree: int, nodes: Sequence[int]) -> dict[int, Words]:
    """y_j = x + sum of A_j^e r_e. Any `degree` of these shares are uniform."""
    randomness = np.frombuffer(os.urandom(degree * secret.nbytes), np.uint16)
    coefficients = randomness.reshape(degree, *secret.shape)
    shares = {}
    for node in nodes:
        mask = np.zeros_like(secret)
        for coefficient in coefficients:  # Horner's rule.
            mask = times(point(node), mask + coefficient)
        shares[node] = secret + mask
    return shares


def interpolate(shares: Mapping[int, Words]) -> Words:
    """The secret, from f+1 shares or more."""
    return reduce(np.add, (times(lagrange(tuple(shares), j), y) for j, y in shares.items()))
