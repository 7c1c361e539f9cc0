"""How an edge's vectors enter the quorum, and the guard on their length (section 6)."""

import os

import numpy as np
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError
from veilface.vaults.shared.comparison import non_negative
from veilface.vaults.shared.quantising import MAX_SQUARED_NORM, MIN_SQUARED_NORM
from veilface.vaults.shared.randomness import Party
from veilface.vaults.shared.replicated import INTEGERS, multiply, open_bits, reshare
from veilface.wire.rounds import Array, Steps, together

_BIT_WEIGHTS = np.array([1, 2, 4, 8, 16, 32, 64, -128]).astype(np.uint32)


def split(vectors: NDArray[np.int8], quorum_size: int) -> list[bytes]:
    """The edge's step: XOR shares for the first f+1 positions, and nothing for the rest."""
    f = quorum_size // 2
    masks = [os.urandom(vectors.size) for _ in range(f)]
    last = vectors.view(np.uint8).ravel()
    for mask in masks:
        last = last ^ np.frombuffer(mask, np.uint8)
    return [*masks, last.tobytes(), *[b""] * f]


def take_in(party: Party, share: bytes, count: int, width: int) -> Steps[Array]:
    """Turn XOR shares into replicated (count, width) vectors mod 2^32.

    Any bytes at all share some int8 vectors, so the edge cannot leave that range.
    """
    seat = party.seat
    expected = count * width if seat.position <= seat.f else 0
    if len(share) != expected:
        raise ProtocolError(f"a share of {len(share)} bytes came where {expected} were due")
    octets = np.frombuffer(share or bytes(count * width), np.uint8)
    own = np.unpackbits(octets, bitorder="little").astype(np.uint32)
    total = own if seat.position == 0 else np.zeros_like(own)
    for dealer in range(1, seat.f + 1):
        so_far, following = yield from together(
            reshare(party, INTEGERS, total, 0 if dealer == 1 else None),
            reshare(party, INTEGERS, own, dealer),
        )
        total = total - 2 * multiply(seat, INTEGERS, so_far, following)  # x ^ y = x + y - 2xy
        if seat.position == dealer:
            total += own
    values = total.reshape(count, width, 8) @ _BIT_WEIGHTS
    return (yield from reshare(party, INTEGERS, values))


def guard(party: Party, vectors: Array) -> Steps[None]:
    """Stop unless every vector has nearly unit length and all nodes hold the same view."""
    norms = multiply(party.seat, INTEGERS, vectors, vectors).sum(axis=1, dtype=np.uint32)
    upper, lower = (MAX_SQUARED_NORM, MIN_SQUARED_NORM) if party.seat.position == 0 else (0, 0)
    margins = np.concatenate([upper - norms, norms - lower])
    verdict = yield from open_bits(party, (yield from non_negative(party, margins)))
    if (~verdict).any():
        raise ProtocolError(
            "the nodes refused: the vector is not of unit length, or they disagree about the "
            "gallery; run `veilface status`"
        )
