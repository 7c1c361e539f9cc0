"""Making shares anew without changing what they share (section 9)."""

import hashlib
import hmac
import os
from itertools import combinations
from typing import NamedTuple

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError
from veilface.vaults.shared import ring
from veilface.wire.rounds import Array, Round, Steps

SEED_BYTES = 64
# One term of a node's mask: a ring element, and the seed of what it multiplies.
TERMS = np.dtype([("weight", np.uint16, (4, 4)), ("seed", np.uint8, SEED_BYTES)])
_NONCE = bytes(12)  # Each key encrypts one message.
_TAG_BYTES = 16


class _Group(NamedTuple):
    left_out: tuple[int, ...]  # B: the f-1 nodes that do not get this seed.
    members: tuple[int, ...]


def agree_terms(node: int, nodes: tuple[int, ...], f: int, context: bytes) -> Steps[Array]:
    """Return this node's TERMS. The seeds travel under keys that are made for this alone."""
    others = [other for other in nodes if other != node]
    groups = [
        _Group(left_out, tuple(sorted(set(nodes).difference(left_out))))
        for left_out in combinations(sorted(others), f - 1)
    ]
    secret = X25519PrivateKey.generate()
    everyone = [(other, _octets(secret.public_key().public_bytes_raw())) for other in others]
    publics = yield Round(everyone, everyone)
    ciphers = {
        other: AESGCM(hmac.digest(context, secret.exchange(public), "sha256"))
        for other, data in zip(others, publics, strict=True)
        for public in [X25519PublicKey.from_public_bytes(data.tobytes())]
    }

    terms = np.zeros(len(groups), TERMS)
    seeds = terms["seed"]
    seeds[:] = _octets(os.urandom(seeds.size)).reshape(seeds.shape)

    def dealt(leader: int, member: int) -> list[int]:
        """A group's lowest member draws its seed."""
        return [i for i, g in enumerate(groups) if g.members[0] == leader and member in g.members]

    lower = [other for other in others if other < node]
    received = yield Round(
        [
            (other, _octets(cipher.encrypt(_NONCE, seeds[dealt(node, other)].tobytes(), None)))
            for other, cipher in ciphers.items()
            if other > node
        ],
        [(o, np.empty(len(dealt(o, node)) * SEED_BYTES + _TAG_BYTES, np.uint8)) for o in lower],
    )
    for other, sealed in zip(lower, received, strict=True):
        try:
            opened = ciphers[other].decrypt(_NONCE, sealed.tobytes(), None)
        except InvalidTag:
            raise ProtocolError("the nodes disagree about the refresh") from None
        seeds[dealt(other, node)] = _octets(opened).reshape(-1, SEED_BYTES)

    digests = [
        (other, _octets(hashlib.sha256(context + seeds[common].tobytes()).digest()))
        for other in others
        for common in [[other in group.members for group in groups]]
    ]
    theirs = yield Round(digests, digests)
    if any((own != told).any() for (_, own), told in zip(digests, theirs, strict=True)):
        raise ProtocolError("the nodes disagree about the refresh")

    for weight, group in zip(terms["weight"], groups, strict=True):
        weight[:] = ring.point(node)
        for other in group.left_out:
            weight[:] = weight @ (ring.point(node) - ring.point(other))
    return terms


def mask(terms: Array, records: NDArray[np.void], width: int) -> ring.Words:
    """This node's (width, records) share of zero. It follows a record's id, never its slot."""
    total = np.zeros((width, len(records)), np.uint16)
    counters = np.zeros((-(-width // 8), 2), np.uint64)
    counters[:, 0] = np.arange(len(counters))
    for weight, seed in zip(terms["weight"], terms["seed"], strict=True):
        starts = np.frombuffer(_aes(seed[:32], records.tobytes()), np.uint64).reshape(-1, 1, 2)
        stream = np.frombuffer(_aes(seed[32:], (starts ^ counters).tobytes()), np.uint16)
        total += ring.times(weight, stream.reshape(len(records), 8 * len(counters))[:, :width].T)
    return total


def _aes(key: Array, blocks: bytes) -> bytes:
    """AES as a pseudorandom function of each block: counter mode, for many counters at once."""
    return Cipher(algorithms.AES(key.tobytes()), modes.ECB()).encryptor().update(blocks)


def _octets(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)
