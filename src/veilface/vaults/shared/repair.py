"""Giving a node its own shares, from f+1 donors, and nothing else (section 10)."""

import os
from collections.abc import Sequence
from functools import reduce

import numpy as np

from veilface.core.errors import ProtocolError
from veilface.vaults.shared import ring
from veilface.vaults.shared.randomness import KEY_BYTES, Stream
from veilface.wire.rounds import Round, Steps


def donate(
    node: int, donors: tuple[int, ...], target: int, shares: ring.Words, context: bytes
) -> Steps[ring.Words]:
    """One donor's masked piece. A last column of zeros shows whether the donors' views agree."""
    if target in donors:
        raise ProtocolError("a node cannot be its own donor")
    piece = ring.times(ring.lagrange(donors, node, at=target), np.pad(shares, [(0, 0), (0, 1)]))
    keys = {other: np.frombuffer(os.urandom(KEY_BYTES), np.uint8) for other in donors}
    lower = [(other, key) for other, key in keys.items() if other < node]
    higher = [(other, key) for other, key in keys.items() if other > node]
    received = yield Round(higher, lower)
    context += bytes([target, *donors])
    for _, key in higher:
        piece += Stream(key.tobytes(), context).draw(piece)
    for key in received:
        piece -= Stream(key.tobytes(), context).draw(piece)
    return piece


def assemble(pieces: Sequence[ring.Words]) -> ring.Words:
    total: ring.Words = reduce(np.add, pieces)
    if total[:, -1].any():
        raise ProtocolError("the donors disagree about what is being repaired")
    return total[:, :-1]
