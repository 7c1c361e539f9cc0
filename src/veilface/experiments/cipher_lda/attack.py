"""Undoing the cipher without its key, from images whose encryptions are known."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilface.bulk.listing import Listed, Listing
from veilface.core.errors import InvalidInputError
from veilface.core.keys import Key
from veilface.experiments.cipher_lda.crops import read_crops
from veilface.recognizers.cipher_lda.cipher import Cipher, Image, Scrambling, gray

MOST_KNOWN = 6


class Break(NamedTuple):
    profile: str
    attack: str
    known_images: int
    recovered: float  # The fraction of another person's pixels that came out exactly right.


def attack(listing: Listing) -> list[Break]:
    """Under a new key, learn from one photo each of some people, and decrypt somebody else's."""
    firsts = {
        name: Listed(own.photos[:1]) for name, own in [*listing.people.items()][: MOST_KNOWN + 1]
    }
    if len(firsts) < 2:
        raise InvalidInputError("the attack needs photos of at least two people")
    plain, key, breaks = read_crops(Listing(firsts))[0], Key(), []
    for profile in ("paper", "hardened"):
        cipher = Cipher(key, profile)
        encrypted = np.array([cipher.encrypt(image) for image in plain])
        guesses = [
            (
                "matching values",
                count,
                by_values(plain[:count], encrypted[:count], profile != "paper"),
            )
            for count in range(1, len(plain))
        ]
        if profile == "paper":
            guesses.insert(0, ("order of dead cells", 1, by_order(plain[0], encrypted[0])))
        for name, count, guess in guesses:
            recovered = float((guess.undo(encrypted[-1]) == plain[-1]).mean())
            breaks.append(Break(profile, name, count, recovered))
    return breaks


def by_values(plain: Image, encrypted: Image, masked: bool) -> Scrambling:
    """A position's values across the known images are its signature, wherever it is moved."""
    before, after = gray(plain).reshape(len(plain), -1), encrypted.reshape(len(plain), -1)

    def ranking(values: Image) -> NDArray[np.intp]:
        # A mask inverts all of a position's values or none, so fix the first one's top bit.
        return np.lexsort(values ^ (values[0] // 128 * 255) if masked else values)

    destinations = np.empty(before.shape[1], np.intp)
    destinations[ranking(before)] = ranking(after)
    mask = np.empty(before.shape[1], np.uint8)
    mask[destinations] = before[0] ^ after[0, destinations]
    return Scrambling(plain.shape[1:], destinations, mask)


def by_order(plain: Image, encrypted: Image) -> Scrambling:
    """Dead cells take the image's last pixels in their own order, so they form a subsequence."""
    wanted, live = gray(plain).ravel().tolist(), []
    for value in reversed(encrypted.ravel().tolist()):
        live.append(value != wanted[-1])
        if not live[-1]:
            wanted.pop()
    return Scrambling.of_lattice(np.array(live[::-1], np.uint8).reshape(plain.shape))
