"""A share holder: it follows the authority's history, and applies the policy itself."""

import hashlib
from collections.abc import Callable

import numpy as np

from veilface.core.errors import OvertakenError, ProtocolError, StorageError
from veilface.core.policy import MAX_TEMPLATES, Policy, Purpose
from veilface.core.tickets import Change, Places, Ticket, Version
from veilface.node.seals import NO_RECORD
from veilface.node.shelf import Shelf
from veilface.node.store import ShareStore
from veilface.vaults.scheme import Answer
from veilface.vaults.shared.quantising import integer_threshold
from veilface.vaults.shared.quorum import seat_of
from veilface.vaults.shared.randomness import Session, View, agree_keys
from veilface.vaults.shared.workspace import Workspace
from veilface.wire.rounds import Array, Steps


class Node:
    """Threads may run protocols side by side. Whatever touches the shares takes `turn`."""

    def __init__(self, node: int, store: ShareStore, policy: Policy) -> None:
        self.id = node
        self.store = store
        self.policy = policy
        self.turn = store.database.turn
        self.shelf = Shelf(store)
        self._workspace = Workspace()

    def catch_up(self, version: Version, news: Callable[[Version], Change]) -> None:
        """For a node that took part in every enrolment."""
        if self.shelf.version == version:
            return
        stored = self.store.version()
        if stored != version:
            change = news(stored)
            if change.before != stored:
                raise StorageError(
                    f"node {self.id} and the authority have different histories, as when one "
                    "file is put back from an old copy; restore a whole backup"
                )
            self.store.apply(change)
        self.shelf.refresh(version)

    def reload(self) -> None:
        """Drop the shares that are in memory."""
        with self.turn:
            self.shelf = Shelf(self.store)
            self.shelf.refresh(self.store.version())

    def count_stored(self) -> int:
        """Open every block on the disk afresh, which checks its seal."""
        blocks = map(self.store.read, self.store.blocks_since(-1))
        return sum(int(np.count_nonzero(block.records != NO_RECORD)) for block in blocks)

    def agree_keys(self, quorum: tuple[int, ...]) -> Steps[Session]:
        return agree_keys(seat_of(quorum, self.id), self._workspace)

    def match(self, session: Session, ticket: Ticket, share: bytes) -> Steps[Answer]:
        with self.turn:
            shelf, epoch, slots = self.shelf, self.store.seals.epoch, ticket.candidates
            self._require(shelf, ticket.version)
            candidates = shelf.everyone() if slots is None else shelf.some(slots)
        if ticket.purpose in (Purpose.VERIFY, Purpose.ADD) and candidates.templates > MAX_TEMPLATES:
            raise ProtocolError("a search cannot use the threshold that is meant for one person")

        def score(weights: Array) -> Array:
            with self.turn:
                self._require(shelf, ticket.version)  # A changed share would match half the time.
                return candidates.score(weights)

        cosine = self.policy.threshold(ticket.purpose, candidates.templates)
        view = View(ticket.attempt, epoch, integer_threshold(cosine), candidates.digest)
        return self.store.scheme.match(session.begin(view), self.store.keeper, share, cosine, score)

    def enrol(
        self, session: Session, attempt: bytes, change: Version, places: Places, share: bytes
    ) -> Steps[None]:
        """Share one batch of a change's templates, and stage this node's part."""
        epoch = self.store.seals.epoch
        digest = hashlib.sha256(change.encode() + places.tobytes()).digest()
        party = session.begin(View(attempt, epoch, 0, digest))
        shares = yield from self.store.scheme.enrol(party, self.store.keeper, share, len(places))
        self.stage(epoch, change, places, shares)

    def stage(self, epoch: bytes, change: Version, places: Places, shares: Array) -> None:
        with self.turn:
            if epoch != self.store.seals.epoch:
                raise OvertakenError("the shares were refreshed meanwhile; try again")
            self.store.stage(change, places, shares)

    def _require(self, shelf: Shelf, version: Version) -> None:
        if shelf is not self.shelf or shelf.version != version:
            raise OvertakenError(f"node {self.id} is not at the ticket's version of the gallery")
