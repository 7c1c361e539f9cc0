from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from veilface import Cipher, InvalidInputError, Key
from veilface.core.keys import Rule
from veilface.experiments.cipher_lda import measures
from veilface.recognizers.cipher_lda.automaton import evolve


def bits(text):
    return np.array([[int(cell) for cell in row] for row in text.split()], np.uint8)


LATTICE = bits("01101 01001 01011 01100 10111")
IMAGE = (10 * np.arange(25) + 5).astype(np.uint8).reshape(5, 5)
KEY = Key(bytes(32), n=1, k=3)


@st.composite
def keys(draw):
    shape = Key(
        rule="B/S",
        neighbourhood=draw(st.sampled_from(["moore", "von-neumann"])),
        radius=draw(st.integers(1, 7)),
    )
    born, survive = (draw(st.frozensets(st.integers(0, shape.neighbours))) for _ in range(2))
    n = draw(st.integers(1, 4))
    return replace(
        shape,
        secret=draw(st.binary(min_size=32, max_size=32)),
        rule=str(Rule(born, survive)),
        boundary=draw(st.sampled_from(["periodic", "closed"])),
        n=n,
        k=n + draw(st.integers(1, 4)),
    )


def test_life_matches_the_worked_example():
    assert (evolve(LATTICE, KEY, 1) == bits("00000 01001 01011 00000 00001")).all()
    assert (evolve(LATTICE, KEY, 3) == bits("00011 11100 01000 10100 10000")).all()


@pytest.mark.parametrize(
    ("profile", "expected"),
    [
        (
            "paper",
            "112 93 74 67 127 7 50 44 196 217 214 59 247 110 248 "
            "8 229 97 162 171 21 188 145 158 143",
        ),
        (
            "hardened",
            "50 8 8 162 128 214 84 188 143 112 38 110 110 7 74 188 21 26 162 196 211 97 196 158 7",
        ),
    ],
)
def test_encryption_matches_the_worked_example(profile, expected):
    encrypted = Cipher(KEY, profile, LATTICE).encrypt(IMAGE)
    assert encrypted.ravel().tolist() == [int(value) for value in expected.split()]


@given(keys(), st.integers(1, 6), st.integers(1, 6))
def test_a_step_equals_counting_neighbours_one_by_one(key, height, width):
    lattice, rule = Cipher(key).first_lattice(height, width), Rule.parse(key.rule)
    span = range(-key.radius, key.radius + 1)
    moore = key.neighbourhood == "moore"
    offsets = [
        (y, x) for y in span for x in span if (y or x) and (moore or abs(y) + abs(x) <= key.radius)
    ]
    for (row, column), cell in np.ndenumerate(evolve(lattice, key, 1)):
        count = sum(
            int(lattice[(row + y) % height, (column + x) % width])
            for y, x in offsets
            if key.boundary == "periodic" or (0 <= row + y < height and 0 <= column + x < width)
        )
        assert cell == (count in (rule.survive if lattice[row, column] else rule.born))


@given(
    keys(),
    st.sampled_from(["paper", "hardened"]),
    st.integers(1, 40),
    st.integers(1, 40),
    st.sampled_from([(), (1,), (3,), (4,)]),
)
def test_decryption_inverts_encryption(key, profile, height, width, channels):
    image = np.random.default_rng(0).integers(0, 256, (width, height, *channels), np.uint8)
    image = image.swapaxes(0, 1)
    image.flags.writeable = False
    encrypted = Cipher(key, profile).encrypt(image)
    assert (Cipher(Key.decode(key.encode()), profile).decrypt(encrypted) == image).all()
    if channels:
        assert (Cipher(key, profile).encrypt(image[..., -1]) == encrypted[..., -1]).all()


@pytest.mark.parametrize(
    "change",
    [
        {"secret": b"\1" + bytes(31)},
        {"rule": "B36/S23"},
        {"neighbourhood": "von-neumann"},
        {"radius": 2},
        {"boundary": "closed"},
        {"n": 2},
        {"k": 4},
    ],
)
@pytest.mark.parametrize("profile", ["paper", "hardened"])
def test_every_part_of_the_key_counts(change, profile):
    image = np.random.default_rng(0).integers(0, 256, (50, 50), np.uint8)
    near = Cipher(replace(KEY, **change), profile).decrypt(Cipher(KEY, profile).encrypt(image))
    assert measures.npcr(image, near) > (0.98 if profile == "hardened" else 0.3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Key(n=15), "0 < n < k"),
        (lambda: Key(k=1001), "1000"),
        (lambda: Key(radius=8), "radius"),
        (lambda: Key(rule="23/3"), "B3/S23"),
        (lambda: Key(rule="B5/S2", neighbourhood="von-neumann"), "4 neighbours"),
        (lambda: Key(b"short"), "32 bytes"),
        (lambda: Cipher(KEY, "fast"), "profiles"),
        (lambda: Cipher(KEY, lattice=[[2]]), "0s and 1s"),
        (lambda: Cipher(KEY, lattice=[[1]]).encrypt(IMAGE), "lattice is"),
        (lambda: Cipher(KEY).encrypt(IMAGE / 255), "uint8"),
        (lambda: Cipher(Key(rule="B/S"), "paper").encrypt(np.ones((99, 99), np.uint8)), "alike"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, cause):
    with pytest.raises(InvalidInputError, match=cause):
        call()


def test_rules_with_large_counts():
    assert Rule.parse("b10-12/s2,24") == Rule(frozenset({10, 11, 12}), frozenset({2, 24}))
    assert Rule.parse("B12/S") == Rule(frozenset({1, 2}), frozenset())


@given(st.integers(0, 200), st.text("=\n'[]BS/,-019 \0é", max_size=4))
def test_any_edit_of_a_key_is_a_key_or_refused_without_showing_it(at, junk):
    key = Key(b"\xaa" * 32)
    text = key.encode()
    try:
        told = repr(Key.decode(text[:at] + junk + text[at + 1 :]))
    except InvalidInputError as error:
        told = str(error)
    assert "qqqq" in text
    assert "qqqq" not in told
    assert "xaa" not in told


@given(st.integers(0, 2**32 - 1))
def test_measures_equal_their_definitions(seed):
    one, other = np.random.default_rng(seed).integers(0, 256, (2, 6, 7), np.uint8)
    a, b = one.astype(float), other.astype(float)

    def roughness(x):
        steps = ((0, 1), (0, -1), (1, 0), (-1, 0))
        return np.mean([(x - np.roll(x, step, (0, 1)))[1:-1, 1:-1] ** 2 for step in steps])

    assert measures.uaci(one, other) == pytest.approx(np.abs(a - b).mean() / 255)
    assert measures.entropy(one) == pytest.approx(stats.entropy(np.bincount(one.ravel()), base=2))
    assert measures.correlation(one, other) == pytest.approx(
        stats.pearsonr(a.ravel(), b.ravel())[0]
    )
    expected = (roughness(b) - roughness(a)) / (roughness(b) + roughness(a))
    assert measures.gdd(one, other) == pytest.approx(expected)
