"""Gray-code substitution, then one keyed permutation of the pixels."""

import hashlib
import struct
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilface.core.errors import InvalidInputError
from veilface.core.keys import Key
from veilface.recognizers.cipher_lda.automaton import Lattice, evolve

Image = NDArray[np.uint8]  # (height, width) or (height, width, channels).
PROFILES = ("hardened", "paper")
CAUTION = "This cipher is a revocable transform, not secure encryption: a few known images undo it."
_TINY = 64 * 64  # Life itself often dies out on smaller lattices.
_LIFE_ON_A_TORUS = "B3/S23 moore 1 periodic"


def gray(values: Image) -> Image:
    coded = values // 2  # NumPy divides bytes faster than it shifts them.
    coded ^= values
    return coded


def ungray(coded: Image) -> Image:
    """Each bit is the XOR of itself and all higher bits."""
    values = gray(coded)
    values ^= values // 4
    values ^= values // 16
    return values


class Cipher:
    """The cipher under one key. It keeps what it worked out for the latest image size.

    `lattice` replaces the first lattice, which otherwise comes from the key's secret.
    """

    def __init__(
        self, key: Key, profile: str = "hardened", lattice: ArrayLike | None = None
    ) -> None:
        if profile not in PROFILES:
            raise InvalidInputError(f"the cipher's profiles are {' and '.join(PROFILES)}")
        if lattice is not None and (np.ndim(lattice) != 2 or not np.isin(lattice, (0, 1)).all()):
            raise InvalidInputError("a lattice is a two-dimensional array of 0s and 1s")
        self.key = key
        self.profile = profile
        self._lattice = None if lattice is None else np.array(lattice, np.uint8)
        self._latest: Scrambling | None = None

    def encrypt(self, image: Image) -> Image:
        return self._scrambling(image).apply(image)

    def decrypt(self, image: Image) -> Image:
        return self._scrambling(image).undo(image)

    def first_lattice(self, height: int, width: int) -> Lattice:
        if self._lattice is None:
            seed = b"lattice" + struct.pack(">2I", height, width) + self.key.secret
            octets = np.frombuffer(
                hashlib.shake_256(seed).digest(-(-height * width // 8)), np.uint8
            )
            return np.unpackbits(octets, count=height * width).reshape(height, width)
        if self._lattice.shape != (height, width):
            raise InvalidInputError(
                f"the lattice is {self._lattice.shape}, but the image is {(height, width)}"
            )
        return self._lattice

    def _scrambling(self, image: Image) -> "Scrambling":
        if getattr(image, "dtype", None) != np.uint8 or image.ndim not in (2, 3) or not image.size:
            raise InvalidInputError("an image is a uint8 array of (height, width[, channels])")
        latest, size = self._latest, image.shape[:2]
        if latest is None or latest.size != size:
            scramble = _as_published if self.profile == "paper" else _hardened
            latest = self._latest = scramble(self.first_lattice(*size), self.key)
        return latest


class Scrambling:
    """Pixel t goes to `destinations[t]`; then `mask` inverts some pixels."""

    def __init__(
        self, size: tuple[int, ...], destinations: NDArray[np.intp], mask: Image | None = None
    ) -> None:
        self.size = size
        self.destinations = destinations
        self._mask = mask

    @classmethod
    def of_lattice(cls, combined: Lattice) -> Self:
        """R's live cells, column by column, and then its dead ones, row by row."""
        columns, rows = np.nonzero(combined.T)
        live = rows * combined.shape[1] + columns
        return cls(combined.shape, np.concatenate([live, np.flatnonzero(combined == 0)]))

    def apply(self, image: Image) -> Image:
        pixels = gray(image).reshape(-1, *image.shape[2:])
        return self._masked(_gather(pixels, self._sources)).reshape(image.shape)

    def undo(self, image: Image) -> Image:
        pixels = self._masked(image.reshape(-1, *image.shape[2:]).copy())
        return ungray(_gather(pixels, self.destinations)).reshape(image.shape)

    @cached_property
    def _sources(self) -> NDArray[np.intp]:
        sources = np.empty_like(self.destinations)
        sources[self.destinations] = np.arange(len(sources), dtype=np.uint32)
        return sources

    def _masked(self, pixels: Image) -> Image:
        if self._mask is not None:
            for channel in pixels.reshape(len(pixels), -1).T:
                channel ^= self._mask
        return pixels


def _gather(pixels: Image, indices: NDArray[np.intp]) -> Image:
    return pixels.take(indices, axis=0, mode="clip")  # They are in range; this skips the check.


def combined_lattice(first: Lattice, key: Key) -> Lattice:
    """R: the even columns after k steps, and the odd ones after n."""
    earlier = evolve(first, key, key.n)
    combined = evolve(earlier, key, key.k - key.n)
    combined[:, 1::2] = earlier[:, 1::2]
    return combined


def _as_published(first: Lattice, key: Key) -> Scrambling:
    combined = combined_lattice(first, key)
    if combined.size > _TINY and combined.min() == combined.max():
        raise InvalidInputError(
            "this key's rule leaves all cells alike, so the paper's profile would hardly scramble"
        )
    return Scrambling.of_lattice(combined)


def _hardened(first: Lattice, key: Key) -> Scrambling:
    """A hashed permutation and mask, so that a near key is no better than any other."""
    whole_key = struct.pack(">4I", *first.shape, key.n, key.k) + np.packbits(first).tobytes()
    if key.automaton != _LIFE_ON_A_TORUS:
        whole_key += key.automaton.encode()

    def stream(tag: bytes, kind: str) -> NDArray[np.unsignedinteger]:
        length = first.size * np.dtype(kind).itemsize
        return np.frombuffer(hashlib.shake_256(tag + whole_key).digest(length), kind)

    destinations = stream(b"perm", ">u8").astype(np.uint64).argsort(stable=True)
    return Scrambling(first.shape, destinations, ((stream(b"mask", "u1") & 1) * 255).astype("u1"))
