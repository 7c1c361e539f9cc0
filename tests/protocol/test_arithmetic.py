from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.quorum import QUORUMS, Quorum, reconstruct, unit_vectors
from veilface import ProtocolError
from veilface.vaults.shared import ring
from veilface.vaults.shared.comparison import non_negative
from veilface.vaults.shared.quantising import integer_threshold, quantise
from veilface.vaults.shared.quorum import Seat
from veilface.vaults.shared.replicated import open_bits

seeds = st.integers(0, 2**32 - 1)


def test_lagrange_weight_matches_the_published_vector():
    expected = [[1, 1, 1, 1], [1, 2, 2, 2], [1, 1, 2, 2], [1, 1, 1, 2]]
    assert ring.lagrange((1, 2), 1).view(np.int16).tolist() == expected


def test_every_difference_of_two_points_is_invertible():
    for one, other in combinations(ring.NODE_IDS, 2):
        difference = ring.point(one) - ring.point(other)
        assert (ring.inverse(difference) @ difference == np.eye(4)).all()


@given(seeds, st.integers(1, 3), st.permutations(ring.NODE_IDS))
def test_one_share_more_than_the_degree_gives_the_secret(seed, degree, nodes):
    secret = np.random.default_rng(seed).integers(0, 2**16, (8, 3), np.uint16)
    shares = ring.deal(secret, degree, nodes[: degree + 1])
    assert (reconstruct(shares).view(np.uint16) == secret).all()
    shares.popitem()
    assert (reconstruct(shares).view(np.uint16) != secret).any()


@pytest.mark.parametrize(
    "quorum", [(0, 1, 2), (1, 2, 16), (1, 1, 2), (1, 2), (1, 2, 3, 4), (2, 3, 4)]
)
def test_an_unsound_quorum_is_refused(quorum):
    with pytest.raises(ProtocolError):
        Seat(quorum, 1)


@pytest.mark.parametrize("quorum", QUORUMS)
def test_each_pair_of_sets_is_multiplied_exactly_once(quorum):
    seats = [Seat(quorum, node) for node in quorum]
    done = Counter(
        (seat.sets[own], seat.sets[partner])
        for seat in seats
        for own, partners in seat.products
        for partner in partners
    )
    sets = list(combinations(range(len(quorum)), len(quorum) // 2 + 1))
    assert done == Counter(product(sets, sets))


@given(seeds, st.integers(1, 512))
def test_quantised_vectors_pass_the_guard_and_keep_their_direction(seed, dimensions):
    flat = np.full((1, dimensions), dimensions**-0.5)  # All coordinates round the same way.
    vectors = np.vstack([unit_vectors(seed, 30, dimensions), flat, np.eye(1, dimensions)])
    integers = quantise(vectors).astype(int)
    norms = (integers**2).sum(axis=1)
    assert integers.shape[1] % 4 == 0
    assert ((norms >= 12288) & (norms <= 16384)).all()
    assert np.abs(integers[:, :dimensions] - 127 * vectors).max() < 1.5


def test_thresholds_round_up():
    assert [integer_threshold(cosine) for cosine in (0.48, 0.5, 0.99)] == [7742, 8065, 15968]


def signs(quorum, values):
    """Share `values` additively at random, compare them with zero, and open the answers."""
    random = np.random.default_rng(0)
    parts = [random.integers(0, 2**32, len(values)).astype(values.dtype) for _ in quorum[1:]]
    parts.append(values - sum(parts))

    def protocol(party, position, _):
        return (yield from open_bits(party, (yield from non_negative(party, parts[position]))))

    first, *others = Quorum(quorum).run(protocol).values()
    assert all((opened == first).all() for opened in others)
    return np.unpackbits(first.view(np.uint8), bitorder="little")[: len(values)].astype(bool)


@pytest.mark.parametrize("quorum", QUORUMS)
def test_comparison_is_right_on_all_65536_inputs(quorum):
    values = np.arange(2**16).astype(np.uint16)
    assert (signs(quorum, values) == (values.view(np.int16) >= 0)).all()


@pytest.mark.parametrize("quorum", QUORUMS)
def test_32_bit_comparison_is_right_around_every_power_of_two(quorum):
    edges = [sign * 2**bit + step for bit in range(32) for sign in (1, -1) for step in (-1, 0, 1)]
    values = np.array([*edges, *np.random.default_rng(1).integers(0, 2**32, 5000)]).astype("u4")
    assert (signs(quorum, values) == (values.view(np.int32) >= 0)).all()
