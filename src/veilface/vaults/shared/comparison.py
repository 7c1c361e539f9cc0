"""NONNEG: whether additively shared integers are at least zero (section 5).

Each value has a lane. Answers are bits, 64 lanes to a word, least significant first.
"""

from functools import reduce

import numpy as np

from veilface.vaults.shared.carry import Level, carry_tree
from veilface.vaults.shared.quorum import Seat
from veilface.vaults.shared.randomness import Party
from veilface.vaults.shared.replicated import BITS, additive, multiply, reshare
from veilface.wire.rounds import Array, Round, Steps, together

CANARIES = 62  # Spare lanes hold 0 and must come out as 1. Under differing keys they are noise.
_CACHED_BYTES = 1 << 17  # Large jobs go in pieces whose temporaries stay in the processor's cache.
_BIT_MASKS = (1 << np.arange(8)).astype(np.uint8)[:, None]


def words_for(values: int) -> int:
    return -(-(values + CANARIES) // 64)


def non_negative(party: Party, values: Array) -> Steps[Array]:
    """Take shares of uint16 or uint32 values, read as signed; return additive shares of bits."""
    seat, bits = party.seat, 8 * values.itemsize
    lanes = np.zeros(64 * words_for(len(values)), values.dtype)
    lanes[: len(values)] = values
    shape = (len(seat.sets), carry_tree(bits)[-1].outputs.start, len(lanes) // 64)
    with party.workspace.borrow(bits, shape) as wires:
        sign = yield from _sign(party, lanes, wires)
    return ~sign if seat.position == 0 else sign


def _sign(party: Party, lanes: Array, wires: Array) -> Steps[Array]:
    seat, bits = party.seat, 8 * lanes.itemsize
    *levels, last = carry_tree(bits)
    a, b, p = (wires[:, start : start + bits] for start in range(0, 3 * bits, bits))
    extra = [np.empty_like(a, order="C") for _ in range(seat.f - 1)]
    yield from _split(party, lanes, [a, *extra], b)
    for w in extra:
        yield from _absorb(party, a, b, w)
    np.bitwise_xor(a, b, out=p)

    for level in levels:
        yield from reshare(party, BITS, _gates(seat, level, wires), out=wires[:, level.outputs])
    sign: Array = _gates(seat, last, wires)[0] ^ additive(seat, BITS, p[:, -1])
    return sign


def _split(party: Party, lanes: Array, dealt: list[Array], pooled: Array) -> Steps[list[Array]]:
    """Rewrite each value as a sum of f+1 operands, held as replicated bit planes."""
    seat = party.seat
    if seat.position >= seat.f:
        for dealer in range(seat.f):
            lanes += party.pair_streams[dealer].draw(lanes)
        planes = pooled[0]  # Only for its shape.
    else:
        for member in seat.homes[seat.f]:
            lanes -= party.pair_streams[member].draw(lanes)
        planes = bit_planes(lanes, np.empty_like(pooled[0]))
    inputs = [reshare(party, BITS, planes, dealer, out) for dealer, out in enumerate(dealt)]
    return together(*inputs, _pool(seat, lanes, pooled))


def _pool(seat: Seat, masked: Array, components: Array) -> Steps[Array]:
    """The last f+1 positions add up their masked shares, as their own set's component."""
    for members, component in zip(seat.sets, components, strict=True):
        if members == seat.homes[seat.f]:
            rest = [(seat.quorum[member], masked) for member in members if member != seat.position]
            received = yield Round(rest, rest)
            bit_planes(reduce(np.add, received, masked), component)
        else:
            component.fill(0)
    return components


def _absorb(party: Party, a: Array, b: Array, w: Array) -> Steps[None]:
    """A carry-save adder: change a and b so that their sum grows by w."""
    seat = party.seat
    majority = multiply(seat, BITS, a ^ w, b ^ w) ^ additive(seat, BITS, w)
    a ^= b ^ w
    b[:, 0] = 0
    yield from reshare(party, BITS, majority[:-1], out=b[:, 1:])


def _gates(seat: Seat, level: Level, wires: Array) -> Array:
    """Additive shares of one level's outputs."""
    products = np.empty((len(level.left), wires.shape[2]), np.uint64)
    step = -(-_CACHED_BYTES // wires[:, 0].nbytes)
    for start in range(0, len(products), step):
        rows = slice(start, start + step)
        if step == 1:  # Rows this long are best left where they lie.
            left, right = wires[:, level.left[start]], wires[:, level.right[start]]
        else:
            left, right = (wires.take(side[rows], axis=1) for side in (level.left, level.right))
        products[rows] = multiply(seat, BITS, left, right)
    count = len(products) - 2 * level.triples
    if level.triples:
        products[: level.triples] ^= products[count : -level.triples] ^ products[-level.triples :]
    return products[:count]


def bit_planes(lanes: Array, out: Array) -> Array:
    """Write bit k of every lane to row k of `out`."""
    shifts = np.arange(0, 8 * lanes.itemsize, 8, dtype=lanes.dtype)[:, None]
    planes = out.view(np.uint8).reshape(lanes.itemsize, 8, -1)
    step = _CACHED_BYTES // 4
    for start in range(0, len(lanes), step):
        octets = (lanes[start : start + step] >> shifts).astype(np.uint8)
        packed = np.packbits(octets[:, None] & _BIT_MASKS, axis=2, bitorder="little")
        planes[:, :, start // 8 : (start + step) // 8] = packed
    return out
