"""All that a node can be asked. It checks each call against its own cluster file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from veilface.cluster.membership.cards import Card, EdgeCard, NodeCard
from veilface.cluster.network import Network
from veilface.cluster.node.following import Follower
from veilface.cluster.node.parcels import Parcel, Parcels
from veilface.cluster.serving import check_admin, check_resource
from veilface.core.epochs import State
from veilface.core.errors import OvertakenError, ProtocolError, StorageError
from veilface.core.policy import Purpose
from veilface.core.tickets import NO_PLACES, Places, Ticket, Version
from veilface.node.node import Node
from veilface.node.seals import Refresh
from veilface.node.store import BLOCK
from veilface.vaults.scheme import Answer
from veilface.vaults.shared.refresh import agree_terms
from veilface.wire.post import Courier, Mailroom

MOST_DONATED = 16 * BLOCK
_LONG_WAIT_SECONDS = 3000


class Report(NamedTuple):
    state: State
    serial: int
    problem: str | None


class Care(NamedTuple):
    """What an inspection does besides looking."""

    mend: bool = False  # Replace damaged and missing shares.
    drop_parked: bool = False
    drop_lost: bool = False


class Stock(NamedTuple):
    templates: int
    parked: int  # Enrolled, but unknown to an authority that was restored.


class Parts(NamedTuple):
    node: Node
    network: Network
    follower: Follower
    parcels: Parcels
    mailroom: Mailroom


class NodeDesk:
    def __init__(self, parts: Parts, caller: Card) -> None:
        self._node, self._network, self._follower, self._parcels, self._mailroom = parts
        self._store = parts.node.store
        self._caller = caller
        self._charter = parts.network.charter
        self._node.policy = self._charter.settings.policy

    def leave(self, parcel: Parcel) -> None:
        """From an edge, and the only way in for a probe or a template."""
        assert isinstance(self._caller, EdgeCard)
        if parcel.probes.keys() & {Purpose.VERIFY, Purpose.IDENTIFY}:
            check_resource(self._caller, parcel.resource)
        if parcel.batches or parcel.probes.keys() & {Purpose.SCREEN, Purpose.ADD}:
            check_admin(self._caller)
        self._check_members(parcel.quorum, self._charter.quorum, self._charter.quorum)
        self._parcels.put(self._caller.name, parcel, self._node.policy.answers_per_minute)

    def match(self, edge: str, parcel: bytes, ticket: Ticket, epoch: bytes) -> Answer:
        quorum, share = self._parcels.take(edge, parcel, ticket.purpose)
        with self._job(ticket.attempt, State(ticket.version, epoch)) as courier:
            session = courier.run(self._node.agree_keys(quorum))
            return courier.run(self._node.match(session, ticket, share))

    def enrol(
        self,
        job: bytes,
        edge: str,
        parcel: bytes,
        batch: int,
        state: State,
        after: Version,
        places: Places,
    ) -> None:
        quorum, share = self._parcels.take(edge, parcel, batch)
        if not 0 < len(places) <= BLOCK:
            raise ProtocolError(f"a batch has from 1 to {BLOCK} templates")
        with self._job(job, state) as courier:
            session = courier.run(self._node.agree_keys(quorum))
            courier.run(self._node.enrol(session, job, after, places, share))

    def prepare_refresh(self, job: bytes, nodes: tuple[int, ...], state: State, new: bytes) -> None:
        """Agree the masks and keep them. Nothing changes until the authority names that epoch."""
        self._check_members(nodes, self._charter.quorum, len(self._charter.nodes))
        if not self._store.scheme.refreshes or len(new) != len(state.epoch):
            raise ProtocolError("there is no such refresh")
        context = hashlib.sha256(job + state.epoch + new + bytes(nodes)).digest()
        with self._job(job, state) as courier:
            terms = courier.run(agree_terms(self._node.id, nodes, self._charter.f, context))
            with self._node.turn:
                seals = self._store.seals
                latest = seals.refresh.new if seals.refresh else seals.epoch
                if seals.turning or seals.epoch != state.epoch or new <= latest:
                    raise OvertakenError("another refresh is under way; try again")
                self._store.enter(state.epoch, Refresh(state.epoch, new, terms))

    def donate(self, job: bytes, donors: tuple[int, ...], state: State, places: Places) -> bytes:
        """To the node that asks, and of its own shares: there is no naming another id."""
        assert isinstance(self._caller, NodeCard)
        self._check_members(donors, self._charter.f + 1, self._charter.f + 1)
        if len(places) > MOST_DONATED:
            raise ProtocolError(f"at most {MOST_DONATED} templates are repaired at a time")
        with self._job(job, state, or_later=True) as courier:
            with self._node.turn:
                epoch, columns = self._store.seals.epoch, self._store.shares_of(places)
            if epoch != state.epoch:
                raise OvertakenError("the shares were refreshed meanwhile; try again")
            context = hashlib.sha256(job + epoch + places.tobytes()).digest()
            scheme, keeper = self._store.scheme, self._store.keeper
            return courier.run(
                scheme.donate(self._node.id, keeper, donors, self._caller.id, columns, context)
            )

    def report(self, state: State | None) -> Report:
        """Given the authority's state, the node also starts catching up with it."""
        if state and state != self._follower.state:
            self._follower.ask()
        return Report(self._follower.state, self._charter.serial, self._follower.problem)

    def settle(self, patient: bool) -> None:
        self._follower.settle(_LONG_WAIT_SECONDS if patient else self._short_wait)

    def holdings(self, epoch: bytes) -> Places:
        """What it could donate, once it had caught up."""
        with self._node.turn:
            held = np.concatenate([self._store.held(), self._store.aside()])
            return held if epoch == self._store.seals.epoch else NO_PLACES

    def take_stock(self, care: Care) -> Stock:
        """Open every share."""
        self._follower.settle(_LONG_WAIT_SECONDS if care.mend else self._short_wait, mend=care.mend)
        if care.drop_parked:
            self._store.discard_staged(only_parked=True)
            self._store.database.scrub()
        return Stock(self._node.count_stored(), len(self._store.aside(only_parked=True)))

    @property
    def _short_wait(self) -> float:
        return self._charter.patience_seconds * 1.5

    @contextmanager
    def _job(self, job: bytes, state: State, *, or_later: bool = False) -> Iterator[Courier]:
        try:
            with self._mailroom.job(job) as courier:
                self._follower.reach(state, self._short_wait, or_later=or_later)
                yield courier
        except StorageError as error:
            error.node = self._node.id
            raise

    def _check_members(self, nodes: tuple[int, ...], fewest: int, most: int) -> None:
        if self._node.id not in nodes or not fewest <= len(nodes) == len(set(nodes)) <= most:
            raise ProtocolError(f"this takes {fewest} different nodes, with node {self._node.id}")
        for node in nodes:
            self._network.node(node)  # It raises for one that the operator has not admitted.
