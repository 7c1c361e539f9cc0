"""Turning an edge's templates into one Shamir share for each node (section 8)."""

from functools import reduce

import numpy as np

from veilface.vaults.shared import ring
from veilface.vaults.shared.intake import guard, take_in
from veilface.vaults.shared.randomness import Party
from veilface.vaults.shared.replicated import INTEGERS, additive
from veilface.wire.rounds import Round, Steps


def enrol(party: Party, share: bytes, count: int, width: int) -> Steps[ring.Words]:
    """Return this node's (width, count) shares. The guard also proves that the epochs agree."""
    seat = party.seat
    templates = yield from take_in(party, share, count, width)
    yield from guard(party, templates)
    part = additive(seat, INTEGERS, templates).T.astype(np.uint16, order="C")
    pieces = ring.deal(part, seat.f, seat.quorum)
    own = pieces.pop(seat.quorum[seat.position])
    received = yield Round(list(pieces.items()), list(pieces.items()))
    return reduce(np.add, received, own)
