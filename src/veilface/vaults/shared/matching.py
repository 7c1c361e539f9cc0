"""Comparing a probe with stored shares (section 7)."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError
from veilface.vaults.scheme import Answer
from veilface.vaults.shared.comparison import non_negative, words_for
from veilface.vaults.shared.intake import guard, take_in
from veilface.vaults.shared.randomness import Party
from veilface.vaults.shared.replicated import mask_bits
from veilface.vaults.shared.ring import Words
from veilface.wire.rounds import Steps, together


def dot(shares: Words, weights: Words) -> Words:
    """Shares of the scores of (..., d, n) columns. `einsum` is far faster here than `@`."""
    scores: Words = np.einsum("...ji,j->...i", shares, weights)
    return scores.ravel()


def match(
    party: Party, share: bytes, width: int, threshold: int, score: Callable[[Words], Words]
) -> Steps[Answer]:
    """One node's side, which ends in its masked share of the hit bits.

    `score` gives the `dot` of its candidates with the weights it is passed.
    """
    seat = party.seat
    probe = yield from take_in(party, share, 1, width)
    weights = seat.probe_weights @ probe.astype(np.uint16).reshape(-1, width // 4)
    margins = score(weights.ravel()) - np.uint16(threshold if seat.position == 0 else 0)
    checks: list[Steps[Any]] = [guard(party, probe), non_negative(party, margins)]
    _, hits = yield from together(*checks)
    return Answer(len(margins), mask_bits(party, hits).view(np.uint32))


def join(answers: Sequence[Answer]) -> NDArray[np.intp]:
    """The authority's step: which candidates reached the threshold."""
    count = answers[0].candidates
    if all(a.candidates == count and a.words.shape == (2 * words_for(count),) for a in answers):
        words = reduce(np.bitwise_xor, (answer.words for answer in answers))
        bits = np.unpackbits(words.view(np.uint8), bitorder="little").view(np.bool_)
        if bits[count:].all():
            return np.flatnonzero(bits[:count])
    raise ProtocolError("the nodes' answers do not fit together; run `veilface status`")
