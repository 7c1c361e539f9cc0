"""The statistics by which image ciphers are judged. Good values do not make a cipher secure."""

import math

import numpy as np

from veilface.core.keys import Key
from veilface.recognizers.cipher_lda.cipher import Image

DIRECTIONS = {"horizontal": (0, 1), "vertical": (1, 0), "diagonal": (1, 1)}


def npcr(one: Image, other: Image) -> float:
    """The fraction of values that differ."""
    return np.count_nonzero(one != other) / one.size


def uaci(one: Image, other: Image) -> float:
    """The mean difference, as a fraction of 255."""
    return float((np.maximum(one, other) - np.minimum(one, other)).mean() / 255)


def histogram(image: Image) -> list[int]:
    return [int(count) for count in np.histogram(image, 256, (0, 256))[0]]


def entropy(image: Image) -> float:
    return sum(-n / image.size * math.log2(n / image.size) for n in histogram(image) if n)


def correlation(one: Image, other: Image) -> float | None:
    """Pearson's. It has no value where an image is flat."""
    if not one.size or one.min() == one.max() or other.min() == other.max():
        return None
    product = np.multiply(one, other, dtype=np.uint16).mean()
    spreads = [np.multiply(x, x, dtype=np.uint16).mean() - x.mean() ** 2 for x in (one, other)]
    return float((product - one.mean() * other.mean()) / math.sqrt(spreads[0] * spreads[1]))


def adjacent_correlation(image: Image, direction: str) -> float | None:
    down, across = DIRECTIONS[direction]
    height, width = image.shape[:2]
    return correlation(image[down:, across:], image[: height - down, : width - across])


def gdd(plain: Image, encrypted: Image) -> float | None:
    """The grey difference degree: how much rougher the encrypted image is, from -1 to 1."""
    before, after = _roughness(plain), _roughness(encrypted)
    return (after - before) / (after + before) if after + before else None


def _roughness(image: Image) -> float:
    centre = image[1:-1, 1:-1]
    neighbours = (image[:-2, 1:-1], image[2:, 1:-1], image[1:-1, :-2], image[1:-1, 2:])
    steps = (np.maximum(centre, other) - np.minimum(centre, other) for other in neighbours)
    return float(sum(np.multiply(step, step, dtype=np.uint16).sum() for step in steps))


def claimed_key_bits(key: Key, pixels: int) -> float:
    """The paper counts k(k-1)/2 * 2^N keys."""
    return pixels + math.log2(key.k * (key.k - 1) / 2)
