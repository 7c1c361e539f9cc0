"""Arithmetic on replicated shares, over bits or over wrapping integers (section 4).

An *additive* value is the sum of one array from each position. A *replicated* value is the sum
of one array for each set; a position stacks those of its own sets along the first axis.
"""

from collections.abc import Callable
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from veilface.vaults.shared.quorum import Seat
from veilface.vaults.shared.randomness import Party
from veilface.wire.rounds import Array, Round, Steps


class Algebra(NamedTuple):
    add: Callable[..., Array]
    subtract: Callable[..., Array]
    multiply: Callable[..., Array]


BITS = Algebra(np.bitwise_xor, np.bitwise_xor, np.bitwise_and)
INTEGERS = Algebra(np.add, np.subtract, np.multiply)


def multiply(seat: Seat, algebra: Algebra, x: Array, y: Array) -> Array:
    """MUL: replicated times replicated gives additive. Never send the result unmasked."""
    terms = []
    for own, (first, *rest) in seat.products:
        factor = y[first]
        for partner in rest:
            factor = algebra.add(factor, y[partner])
        terms.append(algebra.multiply(x[own], factor))
    return reduce(algebra.add, terms)


def additive(seat: Seat, algebra: Algebra, x: Array) -> Array:
    """ADDITIVE: the lowest member of each set contributes that set's component."""
    return reduce(algebra.add, [x[index] for index in seat.led], np.zeros_like(x[0]))


def reshare(
    party: Party, algebra: Algebra, z: Array, dealer: int | None = None, out: Array | None = None
) -> Steps[Array]:
    """RESHARE: additive to replicated, in one round.

    With a `dealer` it is INPUT: only that position's `z` counts, and the others' give the shape.
    """
    plan = _plan(party.seat, dealer)
    components = np.empty((len(plan.masks), *z.shape), z.dtype) if out is None else out
    masked = z
    for component, stream, masks in zip(components, party.set_streams, plan.masks, strict=True):
        if not masks:
            component.fill(0)
        for nth, mine in enumerate(masks):
            mask = stream.draw(z) if nth else stream.fill(component)
            if mine:
                masked = algebra.subtract(masked, mask)
            if nth:
                algebra.add(component, mask, out=component)
    received = yield Round(
        [(node, masked) for node in plan.recipients], [(node, z) for node in plan.senders]
    )
    for index, source in plan.homes:
        component = components[index]
        algebra.add(component, masked if source is None else received[source], out=component)
    return components


class _Plan(NamedTuple):
    masks: list[list[bool]]  # For each set and each draw: does it hide this position's value?
    recipients: list[int]
    senders: list[int]
    homes: list[tuple[int, int | None]]  # A set, and the message that it takes; None for our own.


@cache
def _plan(seat: Seat, dealer: int | None) -> _Plan:
    plan = _Plan([[] for _ in seat.sets], [], [], [])
    for index, members in enumerate(seat.sets):
        for member in members:
            if dealer not in (None, member):
                continue
            if members != seat.homes[member]:
                plan.masks[index].append(member == seat.position)
            elif member == seat.position:
                plan.homes.append((index, None))
                plan.recipients.extend(seat.quorum[other] for other in members if other != member)
            else:
                plan.homes.append((index, len(plan.senders)))
                plan.senders.append(seat.quorum[member])
    return plan


def mask_bits(party: Party, bits: Array) -> Array:
    """Hide an additive share of bits under masks that cancel over the whole quorum."""
    return reduce(np.bitwise_xor, (s.draw(bits) for s in party.pair_streams.values()), bits)


def open_bits(party: Party, bits: Array) -> Steps[Array]:
    """OPEN: every position learns the bits."""
    masked = mask_bits(party, bits)
    everyone = [(party.seat.quorum[other], masked) for other in party.seat.others]
    received = yield Round(everyone, everyone)
    return reduce(np.bitwise_xor, received, masked)
