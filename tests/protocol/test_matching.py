import os
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from tests.support.quorum import QUORUMS, Quorum, plain_hits, reconstruct, unit_vectors
from veilface import ProtocolError
from veilface.vaults.shared import randomness
from veilface.vaults.shared.intake import split
from veilface.vaults.shared.matching import Answer, join
from veilface.vaults.shared.quantising import quantise
from veilface.vaults.shared.quorum import seat_of
from veilface.vaults.shared.randomness import Session, View
from veilface.wire import local

TEMPLATES = quantise(unit_vectors(1, 200))
THRESHOLD = 8065


@pytest.fixture(scope="module")
def quorum():
    return Quorum().enrol(TEMPLATES)


@pytest.fixture
def traffic(monkeypatch):
    """Every (sender, recipient, message) that is delivered."""
    seen, deliver = [], local._receive

    def tapped(links, sender, recipient, like):
        seen.append((sender, recipient, deliver(links, sender, recipient, like).copy()))
        return seen[-1][2]

    monkeypatch.setattr(local, "_receive", tapped)
    return seen


@pytest.mark.parametrize("ids", QUORUMS)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**32 - 1),
    count=st.integers(1, 150),
    dimensions=st.sampled_from([1, 3, 4, 30, 128, 160, 512]),
    threshold=st.one_of(st.integers(1, 3000), st.integers(1, 16129)),
)
def test_hits_equal_plaintext_on_random_galleries(ids, seed, count, dimensions, threshold):
    templates = quantise(unit_vectors(seed, count, dimensions))
    templates[-1] = -templates[0]  # The most negative score, which must not wrap round.
    hits = Quorum(ids).enrol(templates).hits(templates[0], threshold)
    assert hits == plain_hits(templates, templates[0], threshold)


def test_a_score_equal_to_the_threshold_is_a_hit_and_one_less_is_not(quorum):
    score = int(TEMPLATES[7].astype(int) @ TEMPLATES[7])
    assert quorum.hits(TEMPLATES[7], score) == [7]
    assert quorum.hits(TEMPLATES[7], score + 1) == []


@pytest.mark.parametrize("ids", QUORUMS)
def test_enrolment_gives_shares_of_degree_f(ids):
    shares, f = Quorum(ids).enrol(TEMPLATES[:20]).shares, len(ids) // 2
    for nodes in combinations(ids, f + 1):
        assert (TEMPLATES[:20] == reconstruct({node: shares[node] for node in nodes}).T).all()
    for nodes in combinations(ids, f):
        assert (
            TEMPLATES[:20] == reconstruct({node: shares[node] for node in nodes}).T
        ).mean() < 0.01


def with_squared_norm(norm):
    vector = []
    while norm:
        vector.append(min(int(norm**0.5), 127))
        norm -= vector[-1] ** 2
    return np.array([*vector, *[0] * (128 - len(vector))], np.int8)


@pytest.mark.parametrize("norm", [12288, 16384])
def test_the_guard_admits_its_bounds(quorum, norm):
    probe = with_squared_norm(norm)
    assert quorum.hits(probe, 2000) == plain_hits(TEMPLATES, probe, 2000)


@pytest.mark.parametrize("ids", QUORUMS)
@pytest.mark.parametrize("norm", [0, 12287, 16385, 16129 + 2**16, 16129 + 2**20])
def test_the_guard_refuses_other_lengths_even_if_right_mod_2_16(ids, norm):
    quorum = Quorum(ids).enrol(TEMPLATES[:3])
    with pytest.raises(ProtocolError, match="unit length"):
        quorum.hits(with_squared_norm(norm), THRESHOLD)
    with pytest.raises(ProtocolError, match="unit length"):
        quorum.enrol(np.vstack([TEMPLATES[:40], with_squared_norm(norm)]))


def test_random_probes_are_refused(quorum):
    for size in (128, 256):  # As bytes, and as 16-bit words.
        with pytest.raises(ProtocolError):
            quorum.answers([os.urandom(size), os.urandom(size), b""], THRESHOLD)


def test_a_share_off_the_line_is_refused_or_is_just_another_honest_probe(quorum):
    first, second, third = split(TEMPLATES[:1], 3)
    for sent in ([first, os.urandom(128), third], [first, second, os.urandom(128)]):
        with pytest.raises(ProtocolError):
            quorum.answers(sent, THRESHOLD)
    flip = np.eye(1, 128, int(np.abs(TEMPLATES[0]).argmin()), np.uint8)[0]
    nudged = (np.frombuffer(second, np.uint8) ^ flip).tobytes()
    hits = join(quorum.answers([first, nudged, third], 1500)).tolist()
    assert hits == plain_hits(TEMPLATES, TEMPLATES[0] ^ flip.view(np.int8), 1500)


@pytest.mark.parametrize("multiple", [1, 2, 32, 64, 110, -110])
def test_multiples_of_a_basis_vector_cannot_measure_a_template(quorum, multiple):
    with pytest.raises(ProtocolError, match="unit length"):
        quorum.hits(multiple * np.eye(1, 128, 5, np.int8)[0], THRESHOLD)


@pytest.mark.parametrize("ids", QUORUMS[1:3])
@pytest.mark.parametrize(
    "difference",
    [{"epoch": b"e" * 16}, {"records": b"r" * 32}, {"threshold": 1}, {"attempt": b"a" * 16}],
)
def test_one_node_with_another_view_causes_a_refusal(ids, difference):
    for node in ids:
        quorum = Quorum(ids).enrol(TEMPLATES[:5])
        with pytest.raises(ProtocolError, match="disagree"):
            quorum.hits(TEMPLATES[0], THRESHOLD, views={node: difference})


def test_an_attempt_id_is_never_used_twice():
    quorum = Quorum().enrol(TEMPLATES[:5])
    same = dict.fromkeys(quorum.ids, {"attempt": b"a" * 16})  # noqa: RUF024
    assert quorum.hits(TEMPLATES[0], THRESHOLD, same) == [0]
    with pytest.raises(ProtocolError, match="twice"):
        quorum.hits(TEMPLATES[0], THRESHOLD, same)


def test_spent_keys_are_refused(monkeypatch):
    quorum = Quorum().enrol(TEMPLATES[:5])
    monkeypatch.setattr(randomness, "ATTEMPTS_PER_SESSION", 1)
    with pytest.raises(ProtocolError, match="twice"):
        quorum.hits(TEMPLATES[0], THRESHOLD)


def test_answers_that_do_not_belong_together_are_refused(quorum):
    one, other = (quorum.answers(split(TEMPLATES[:1], 3), THRESHOLD) for _ in range(2))
    for answers in (one[:2], [*one[:2], other[2]], [*one[:2], Answer(199, one[2].words)]):
        with pytest.raises(ProtocolError):
            join(answers)


def test_all_that_a_node_receives_is_uniform(traffic):
    """With one template 2,000 times over, anything unmasked would repeat itself."""
    quorum = Quorum().enrol(np.repeat(TEMPLATES[:1], 2000, axis=0))
    answers = [quorum.answers(split(TEMPLATES[:1], 3), THRESHOLD) for _ in range(10)]
    streams = {("answer", at): [attempt[at].words for attempt in answers] for at in range(3)}
    for sender, recipient, message in traffic:
        streams.setdefault((sender, recipient, message.shape, message.dtype), []).append(message)
    for link, messages in streams.items():
        octets = np.frombuffer(b"".join(message.tobytes() for message in messages), np.uint8)
        nibbles = np.bincount(np.concatenate([octets & 15, octets >> 4]), minlength=16)
        assert chisquare(nibbles).pvalue > 1e-9, link


def test_a_node_sends_six_bytes_a_template(traffic):
    quorum = Quorum()
    quorum.shares = dict.fromkeys(quorum.ids, np.zeros((128, 100_000), np.uint16))
    answers = quorum.answers(split(TEMPLATES[:1], 3), THRESHOLD)
    for node, answer in zip(quorum.ids, answers, strict=True):
        sent = sum(message.nbytes for sender, _, message in traffic if sender == node)
        assert 5.5 < (sent + answer.words.nbytes) / 100_000 < 6.2


def test_masks_match_the_documented_vector():
    """docs/protocol.md gives these; they were worked out with the openssl command."""
    session = Session(seat_of((1, 2, 3), 1), [b"\1" * 32] * 2, [b"\1" * 32] * 2, None)
    party = session.begin(View(b"\2" * 16, b"\3" * 16, 8065, b"\4" * 32))
    drawn = [party.set_streams[0].draw(np.empty(size, np.uint8)).tobytes() for size in (3, 13)]
    assert b"".join(drawn).hex() == "259c19f7609af4cbd36c0111158172a5"
    assert (
        party.pair_streams[1].draw(np.empty(2, np.uint64)).tobytes().hex()
        == "a98b022acfded6509d5cf968bbd4a598"
    )
