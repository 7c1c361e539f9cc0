"""The circuit for the carry into the sign bit of a + b, as a tree of few levels (section 5).

With p_k = a_k ^ b_k, P[k, k+n) is the AND of those p, and G[k, k+n) the carry out of those bits:

    G[k, k+2s+1) = G[k, k+s) P[k+s, k+2s+1)  ^  G[k+s, k+2s) p_(k+2s)  ^  a_(k+2s) b_(k+2s)
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Wire(NamedTuple):
    kind: str  # "a", "b", "P" or "G". P of length 1 is p.
    start: int
    length: int = 1


class Level(NamedTuple):
    """Gates that share one round. Each is the XOR of one product, or of three.

    `left` and `right` number the factors' wires: first one product of every gate, then the
    second and the third products of the first `triples` gates.
    """

    left: NDArray[np.intp]
    right: NDArray[np.intp]
    triples: int
    outputs: slice


def _products(gate: Wire) -> list[tuple[Wire, Wire]]:
    kind, k, length = gate
    s = length // 2
    if kind == "P":
        return [(Wire("P", k, s), Wire("P", k + s, s))]
    top = (Wire("a", k + 2 * s), Wire("b", k + 2 * s))
    if length == 1:
        return [top]
    return [
        (Wire("G", k, s), Wire("P", k + s, s + 1)),
        (Wire("G", k + s, s), Wire("P", k + 2 * s)),
        top,
    ]


@cache
def carry_tree(bits: int) -> list[Level]:
    """Wires 0 to 3*bits - 1 are the inputs a, b and p. The last level's one gate is the carry."""
    wires = [Wire(kind, k) for kind in "abP" for k in range(bits)]
    layers = [[Wire("G", 0, bits - 1)]]
    while needed := {w for gate in layers[0] for pair in _products(gate) for w in pair} - {*wires}:
        layers.insert(0, sorted(needed))

    levels = []
    for gates in layers:
        products = [_products(gate) for gate in gates]
        pairs = [terms[n] for n in range(3) for terms in products if n < len(terms)]
        left, right = np.array([[wires.index(wire) for wire in pair] for pair in pairs]).T.copy()
        outputs = slice(len(wires), len(wires) + len(gates))
        levels.append(Level(left, right, (len(pairs) - len(gates)) // 2, outputs))
        wires += gates
    return levels
