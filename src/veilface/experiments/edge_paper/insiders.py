"""A gallery that is made for an experiment, as its own parties see it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from veilface.core.face import Floats
from veilface.core.policy import Purpose
from veilface.core.tickets import Ticket
from veilface.embedded.layout import NODES
from veilface.embedded.nodes import LocalNodes
from veilface.embedded.site import LocalSite
from veilface.gallery import Gallery, throwaway
from veilface.recognizers.vectors import normalised
from veilface.vaults.scheme import Answer
from veilface.wire.local import run_locally
from veilface.wire.rounds import Array

METHODS = ("secure-knn", "shared")  # Those that keep templates on nodes.
_UNLIMITED = 10**9


@contextmanager
def filled(templates: Floats, **options: Any) -> Iterator[Gallery]:
    """Row n is enrolled under the name "n", and lies in slot n. No attempt is ever locked out."""
    with throwaway(**options) as gallery:
        gallery.set_policy(
            replace(gallery.policy(), free_failures=_UNLIMITED, lock_after=_UNLIMITED)
        )
        gallery.enroll_vectors(map(str, range(len(templates))), templates)
        yield gallery


def random_faces(count: int, dimensions: int, random: np.random.Generator) -> Floats:
    return normalised(random.normal(size=(count, dimensions)))


class Insider:
    """Opens the nodes of a `filled` gallery with their own keys."""

    def __init__(self, gallery: Gallery) -> None:
        self._site = LocalSite(gallery.status().gallery)
        holders, ledger = self._site.holders, self._site.ledger
        assert isinstance(holders, LocalNodes)
        with ledger.database.transaction():
            self._version = ledger.version()
        self._nodes = [holders.node(number, self._version) for number in NODES]
        self._sessions = run_locally({node.id: node.agree_keys(NODES) for node in self._nodes})
        self.node = self._nodes[-1].id
        store = self._nodes[-1].store
        self.scheme, self.keeper = store.scheme, store.keeper
        self.columns: Array = store.shares_of(np.sort(store.held(), order="slot"))

    def answers(self, probe: Array) -> Sequence[Answer]:
        """All that the authority receives when a quantised probe is searched for."""
        ticket = Ticket(Purpose.IDENTIFY, self._version, None)
        sent = zip(self._nodes, self.scheme.split(probe[None], len(NODES)), strict=True)
        steps = {n.id: n.match(self._sessions[n.id], ticket, share) for n, share in sent}
        return list(run_locally(steps).values())

    def close(self) -> None:
        self._site.close()
