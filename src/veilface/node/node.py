"""A share holder: it follows the authority's history, and applies the policy itself."""

import hashlib
from collections.abc import Callable, Iterable

import numpy as np

from veilface.core.errors import ProtocolError, StorageError
from veilface.core.policy import MAX_TEMPLATES, Policy, Purpose
from veilface.core.tickets import Change, Places, Ticket, Version
from veilface.node.shelf import Shelf
from veilface.node.store import NO_RECORD, ShareStore
from veilface.vaults.shared import enrolment, matching
from veilface.vaults.shared.quantising import integer_threshold
from veilface.vaults.shared.quorum import seat_of
from veilface.vaults.shared.randomness import Party, Session, View, agree_keys
from veilface.wire.rounds import Steps

History = Callable[[int], Iterable[Change]]  # The changes after a version's number.


class Node:
    def __init__(self, node: int, store: ShareStore, policy: Policy) -> None:
        self.id = node
        self.store = store
        self.policy = policy
        self._shelf = Shelf(store)
        self._session: Session | None = None

    def catch_up(self, version: Version, history: History) -> None:
        if self._shelf.version == version:
            return
        stored = self.store.version()
        if stored != version:
            for change in history(stored.number):
                if change.before != stored:
                    break
                self.store.apply(change)
                stored = change.after
        if stored != version:
            raise StorageError(
                f"node {self.id} and the authority have different histories, as when one file "
                "is put back from an old copy; restore a whole backup"
            )
        self._shelf.refresh(version)

    def count_stored(self) -> int:
        """Open every block on the disk afresh, which checks its seal."""
        blocks = map(self.store.read, self.store.blocks_since(0))
        return sum(int(np.count_nonzero(block.records != NO_RECORD)) for block in blocks)

    @property
    def needs_keys(self) -> bool:
        return self._session is None or self._session.spent

    def agree_keys(self, quorum: tuple[int, ...]) -> Steps[None]:
        self._session = None
        self._session = yield from agree_keys(seat_of(quorum, self.id))

    def match(self, ticket: Ticket, share: bytes) -> Steps[matching.Answer]:
        if ticket.version != self._shelf.version:
            raise ProtocolError(f"node {self.id} is not at the ticket's version of the gallery")
        slots = ticket.candidates
        candidates = self._shelf.everyone() if slots is None else self._shelf.some(slots)
        if ticket.purpose in (Purpose.VERIFY, Purpose.ADD) and candidates.templates > MAX_TEMPLATES:
            raise ProtocolError("a search cannot use the threshold that is meant for one person")
        threshold = integer_threshold(self.policy.threshold(ticket.purpose, candidates.templates))
        party = self._begin(ticket.attempt, threshold, candidates.digest)
        return matching.match(party, share, self.store.width, threshold, candidates.score)

    def enrol(self, attempt: bytes, change: bytes, places: Places, share: bytes) -> Steps[None]:
        """Share one batch of a change's templates, and stage this node's part."""
        party = self._begin(attempt, 0, hashlib.sha256(change + places.tobytes()).digest())
        shares = yield from enrolment.enrol(party, share, len(places), self.store.width)
        self.store.stage(change, places, shares)

    def _begin(self, attempt: bytes, threshold: int, records: bytes) -> Party:
        if self._session is None:
            raise ProtocolError(f"node {self.id} has agreed no keys with this quorum")
        return self._session.begin(View(attempt, self.store.epoch, threshold, records))
