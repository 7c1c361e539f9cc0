"""A quorum without storage, and the plaintext twin that it must agree with."""

import os

import numpy as np

from veilface.vaults.shared import ring
from veilface.vaults.shared.enrolment import enrol
from veilface.vaults.shared.intake import split
from veilface.vaults.shared.matching import dot, join, match
from veilface.vaults.shared.quorum import seat_of
from veilface.vaults.shared.randomness import View, agree_keys
from veilface.vaults.shared.workspace import Workspace
from veilface.wire.local import run_locally

# Ids out of order and with gaps, so that a position taken for an id shows.
QUORUMS = [(1, 2, 3), (9, 4, 15), (2, 11, 5, 7, 1), (15, 1, 8, 3, 12, 6, 10)]


class Quorum:
    def __init__(self, ids=(1, 2, 3)):
        self.ids = ids
        self.sessions = run_locally(
            {node: agree_keys(seat_of(ids, node), Workspace()) for node in ids}
        )
        self.shares = {}

    def run(self, protocol, views=None):
        """Run `protocol(party, position, node)` on every node; `views` alters some nodes' view."""
        view = {"attempt": os.urandom(16), "epoch": bytes(16), "threshold": 0, "records": bytes(32)}
        parties = {
            node: protocol(
                self.sessions[node].begin(View(**view | (views or {}).get(node, {}))),
                position,
                node,
            )
            for position, node in enumerate(self.ids)
        }
        return run_locally(parties)

    def enrol(self, templates):
        sent = split(templates, len(self.ids))
        self.shares = self.run(lambda party, at, _: enrol(party, sent[at], *templates.shape))
        return self

    def answers(self, sent, threshold, views=None):
        def protocol(party, position, node):
            shares = self.shares[node]
            return match(party, sent[position], len(shares), threshold, lambda w: dot(shares, w))

        return list(self.run(protocol, views).values())

    def hits(self, probe, threshold, views=None):
        return join(self.answers(split(probe[None], len(self.ids)), threshold, views)).tolist()


def plain_hits(templates, probe, threshold):
    return np.flatnonzero(templates.astype(int) @ probe.astype(int) >= threshold).tolist()


def reconstruct(shares):
    """What f+1 colluding nodes could do."""
    return ring.interpolate(shares).view(np.int16)


def unit_vectors(seed, count, dimensions=128):
    vectors = np.random.default_rng(seed).normal(size=(count, dimensions))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def at_cosine(vector, cosine, seed=0):
    """A unit vector at exactly this cosine to a unit vector."""
    aside = np.random.default_rng([seed, 1]).normal(size=len(vector))
    aside -= (aside @ vector) * vector
    return cosine * vector + np.sqrt(1 - cosine**2) * aside / np.linalg.norm(aside)
