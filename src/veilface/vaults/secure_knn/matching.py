"""Sub-secrets of a probe, each node's partial scores, and their sum."""

import hashlib
import math
from collections.abc import Callable, Sequence

import numpy as np

from veilface.core.errors import ProtocolError
from veilface.vaults.secure_knn.cipher import MatrixKey, trapdoor
from veilface.vaults.secure_knn.field import (
    Integers,
    P,
    Residues,
    product,
    random_residues,
    residues,
    signed,
)
from veilface.vaults.secure_knn.vectors import MAX_SCORE, Vectors, extend_probe
from veilface.vaults.shared.ring import NODE_IDS

# Zeros that are dealt with the probe, and that the answers must add up to again. Without them,
# answers that do not belong together would give random scores, half of which are positive.
CANARIES = 2


def sub_secret_size(dimensions: int) -> int:
    return dimensions + 1 + CANARIES


def deal(probe: Vectors, threshold: float, nodes: Sequence[int]) -> dict[int, Residues]:
    """Equation 16, s_j = Q + sum of a_e j^e, by the entry node. It takes all t to recover Q."""
    _check(nodes)
    secret = np.append(extend_probe(probe, threshold), np.zeros(CANARIES, np.int64))
    coefficients = np.vstack([residues(secret), random_residues(len(nodes) - 1, len(secret))])
    powers = residues([[pow(node, e, P) for e in range(len(nodes))] for node in nodes])
    return dict(zip(nodes, product(powers, coefficients), strict=True))


def lagrange(nodes: Sequence[int], node: int) -> int:
    """Equation 5: the weight of this node's sub-secret."""
    _check(nodes)
    if node not in nodes:
        raise ProtocolError(f"node {node} is not among those that were asked")
    return math.prod(k * pow(k - node, -1, P) for k in nodes if k != node) % P


def partial_scores(
    key: MatrixKey,
    ciphertexts: Residues | Callable[[Residues], Residues],
    sub_secret: Residues,
    nodes: Sequence[int],
    node: int,
    view: bytes = b"",
) -> Residues:
    """R_j = <c, g_j> for each column, and then the canaries.

    `ciphertexts` is a (rows, count) array, or a function that gives the `product` of a trapdoor
    with them. `view` is whatever the nodes must agree on, such as a digest of the candidates.
    """
    if sub_secret.shape != (sub_secret_size(key.dimensions),) or (sub_secret >= P).any():
        raise ProtocolError("the nodes refused: this is no sub-secret of a probe")
    weight = lagrange(nodes, node)
    weighted = residues(sub_secret.astype(np.int64) * weight)
    door = trapdoor(key, weighted[:-CANARIES])
    scores = ciphertexts(door) if callable(ciphertexts) else product(door, ciphertexts)
    # The sum of weight * node is zero, so the digests cancel only if they are all the same.
    digest = residues(np.frombuffer(hashlib.sha256(view).digest(), "<i8", CANARIES))
    canaries = digest.astype(np.int64) * (weight * node % P) + weighted[-CANARIES:]
    return np.concatenate([scores, residues(canaries)])


def join(answers: Sequence[Residues]) -> Integers:
    """Equation 17, by the authority: each candidate's signed score. `hits` picks the matches."""
    if len(answers) > 1 and len({a.shape for a in answers}) == 1 and len(answers[0]) >= CANARIES:
        total = signed(residues(np.sum(answers, axis=0, dtype=np.int64)))
        if not total[-CANARIES:].any() and np.abs(total).max() <= MAX_SCORE:
            return total[:-CANARIES]
    raise ProtocolError("the nodes' answers do not fit together; run `veilface status`")


def _check(nodes: Sequence[int]) -> None:
    if not 2 <= len(nodes) == len(set(nodes).intersection(NODE_IDS)):
        raise ProtocolError("sub-secrets go to two or more different node ids from 1 to 15")
