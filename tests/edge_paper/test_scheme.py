import hashlib
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from tests.support.quorum import at_cosine, unit_vectors
from veilface.core.errors import ProtocolError
from veilface.vaults.secure_knn.cipher import ciphertext_rows, encrypt, make_key
from veilface.vaults.secure_knn.field import P, product, residues, signed
from veilface.vaults.secure_knn.matching import deal, join, lagrange, partial_scores
from veilface.vaults.secure_knn.vectors import hits, plain_scores, quantise

SEEDS = st.integers(0, 2**32)
NODES = st.lists(st.integers(1, 15), min_size=2, max_size=15, unique=True)
KEY = make_key(bytes(32), 128)
UNITS = unit_vectors(0, 20)
TEMPLATES = quantise(UNITS)
STORED = encrypt(KEY, TEMPLATES)


def answers(probe, threshold=0.5, nodes=(1, 2, 3), key=KEY, stored=STORED):
    dealt = deal(probe, threshold, nodes)
    return [partial_scores(key, stored, dealt[node], nodes, node) for node in nodes]


@given(SEEDS, st.sampled_from([1, 2, 258, 1026, 2000]), st.sampled_from([0, P - 1000, P - 1]))
def test_products_equal_those_of_pythons_integers(seed, rows, least):
    random = np.random.default_rng(seed)
    left, right = random.integers(least, P, (2, rows)), random.integers(least, P, (rows, 3))
    expected = (left.astype(object) @ right.astype(object) % P).tolist()
    assert product(residues(left), residues(right)).tolist() == expected
    assert product(residues(left[0]), residues(right)).tolist() == expected[0]


def test_lagrange_weights_by_hand():
    assert signed(residues([lagrange((1, 2, 3), j) for j in (1, 2, 3)])).tolist() == [3, -3, 1]


def test_scores_by_hand():
    # |f| = 1024 and |q| = 1025, so the score is 1024 * 615 - 1024 * ceil(1025 / 2).
    key, template = make_key(bytes(32), 2), np.array([[1024, 0]], np.int16)
    probe = np.array([615, -820], np.int16)
    assert join(answers(probe, key=key, stored=encrypt(key, template))).tolist() == [1024 * 102]


@given(SEEDS, st.integers(1, 24), NODES, st.floats(0.01, 0.99))
def test_the_sum_equals_the_plaintext_twin(seed, dimensions, nodes, threshold):
    key = make_key(seed.to_bytes(32), dimensions)
    vectors = quantise(unit_vectors(seed, 9, dimensions))
    stored = encrypt(key, vectors)
    assert (stored.shape, stored.dtype) == ((ciphertext_rows(dimensions), 9), np.uint32)
    scores = join(answers(vectors[0], threshold, nodes, key, stored))
    assert scores.tolist() == plain_scores(vectors, vectors[0], threshold).tolist()
    assert 0 in hits(scores)


@given(SEEDS, st.floats(0.05, 0.99))
def test_the_twin_follows_the_cosine(seed, threshold):
    for margin, expected in ((0.003, [0]), (-0.003, [])):
        probe = quantise(at_cosine(UNITS[0], threshold + margin, seed))
        assert hits(plain_scores(TEMPLATES[:1], probe, threshold)).tolist() == expected


def test_the_worst_rounding_of_the_widest_vector_is_accepted():
    vector = np.repeat([44.501, 45.501, 0], [129, 382, 1]) / 1024
    vector[-1] = np.sqrt(1 - vector @ vector)
    rounded = quantise(vector[None])
    assert np.linalg.norm(rounded) > 1035
    assert hits(plain_scores(rounded, rounded[0], 0.99)).tolist() == [0]


def test_an_empty_slot_scores_zero_and_never_matches():
    stored = STORED[:, :3].copy()
    stored[:, 1] = 0
    scores = join(answers(TEMPLATES[2], stored=stored))
    assert (scores[1], hits(scores).tolist()) == (0, [2])
    assert join(answers(TEMPLATES[0], stored=STORED[:, :0])).size == 0


def test_each_node_may_encrypt_for_itself_and_score_in_its_own_way():
    nodes, dealt = (4, 9), deal(TEMPLATES[3], 0.5, (4, 9))
    own = encrypt(KEY, TEMPLATES)
    assert (own != STORED).mean() > 0.99
    parts = [
        partial_scores(KEY, STORED, dealt[4], nodes, 4),
        partial_scores(KEY, lambda door: product(door, own), dealt[9], nodes, 9),
    ]
    assert hits(join(parts)).tolist() == [3]


def test_a_seed_gives_the_key_that_stored_galleries_were_made_with():
    digest = hashlib.sha256(b"".join(a.tobytes() for a in (KEY.splits, *KEY.matrices)))
    assert digest.hexdigest()[:16] == "48b3fa9109784a30"
    assert (make_key(bytes(31) + b"\1", 128).matrices[0] != KEY.matrices[0]).mean() > 0.99
    with pytest.raises(ProtocolError, match="32 bytes"):
        make_key(b"short", 128)


@pytest.mark.parametrize("nodes", [(1, 2), (1, 2, 3), (15, 4, 9, 2)])
def test_fewer_than_t_sub_secrets_are_uniform(nodes, monkeypatch):
    monkeypatch.setattr("os.urandom", np.random.default_rng(0).bytes)
    deals = [deal(TEMPLATES[0], 0.5, nodes) for _ in range(150)]

    def uniformity(values):  # Jointly, of each value's top two bits.
        cells = np.ravel_multi_index(
            np.array(values).reshape(len(values), -1) >> 29, [4] * len(values)
        )
        return chisquare(np.bincount(cells, minlength=4 ** len(values))).pvalue

    def interpolated(some):
        total = sum(np.array([d[j] for d in deals], object) * lagrange(some, j) for j in some)
        return (total % P).astype(np.uint32)

    for few in combinations(nodes, len(nodes) - 1):
        assert uniformity([[dealt[node] for dealt in deals] for node in few]) > 1e-3
        assert len(few) == 1 or uniformity([interpolated(few)]) > 1e-3
    assert (signed(interpolated(nodes))[:, :128] == TEMPLATES[0]).all()


@pytest.mark.parametrize("factor", [0, 0.98, 1.02, 30])
def test_a_vector_of_another_length_is_refused(factor):
    vectors = quantise(UNITS * factor)
    with pytest.raises(ProtocolError, match="unit length"):
        encrypt(KEY, np.vstack([TEMPLATES, vectors[:1]]))
    with pytest.raises(ProtocolError, match="unit length"):
        deal(vectors[0], 0.5, (1, 2))


@pytest.mark.parametrize("nodes", [(), (1,), (0, 1), (1, 16), (2, 2), (1, 2, 2)])
def test_only_distinct_ids_from_1_to_15_are_dealt_to(nodes):
    with pytest.raises(ProtocolError, match="1 to 15"):
        deal(TEMPLATES[0], 0.5, nodes)


@pytest.mark.parametrize("threshold", [0, -0.5, 1.1, np.nan])
def test_a_threshold_must_be_a_cosine(threshold):
    with pytest.raises(ProtocolError, match="cosine"):
        deal(TEMPLATES[0], threshold, (1, 2))


def test_malformed_input_is_refused():
    share = deal(TEMPLATES[0], 0.5, (1, 2))[1]
    for sub_secret, node in ((share[1:], 1), (share | 1 << 31, 1), (share, 3)):
        with pytest.raises(ProtocolError):
            partial_scores(KEY, STORED, sub_secret, (1, 2), node)
    with pytest.raises(ProtocolError, match="128 values"):
        encrypt(KEY, quantise(unit_vectors(0, 2, 64)))


def test_answers_that_do_not_belong_together_are_refused():
    empty = STORED[:, :0]  # With no scores, only the canaries can tell.
    one, other = (answers(TEMPLATES[0], stored=empty) for _ in range(2))
    dealt, nodes = deal(TEMPLATES[0], 0.5, (1, 2)), (1, 2)

    def seeing(*views):
        return [partial_scores(KEY, empty, dealt[j], nodes, j, views[j - 1]) for j in nodes]

    assert join(seeing(b"a", b"a")).size == 0
    whole = answers(TEMPLATES[0])
    shifted = np.append(np.roll(whole[2][:-2], 1), whole[2][-2:])
    for wrong in (
        [],
        one[:2],
        [*one[:2], other[2]],
        seeing(b"a", b"b"),
        [*whole[:2], whole[2][1:]],
        [*whole[:2], shifted],
    ):
        with pytest.raises(ProtocolError, match="do not fit"):
            join(wrong)
