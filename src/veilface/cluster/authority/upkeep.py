"""What the authority does for the cluster as a whole, when asked or when it is due."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

from veilface.authority import arrival, register
from veilface.authority.audit import Event
from veilface.authority.desk import Turns
from veilface.authority.history import state_of
from veilface.cluster.authority.nodes import NodeStatus, RemoteNodes, Watch
from veilface.cluster.node.desk import NodeDesk
from veilface.core.epochs import began, next_epoch
from veilface.core.errors import InvalidInputError, OvertakenError
from veilface.core.offers import Offer, Receipt
from veilface.core.records import AuditEntry, Person
from veilface.core.tickets import random_id
from veilface.vaults.schemes import scheme_for
from veilface.wire.server import log


class Welcome(NamedTuple):
    signed: bytes | None  # A later cluster file than the edge has.
    troubled: list[int]


class ClusterStatus(NamedTuple):
    refreshed: datetime
    nodes: list[NodeStatus]


class Upkeep:
    def __init__(self, watch: Watch, turns: Turns, edge: str) -> None:
        self._watch = watch
        self._network = watch.network
        self._ledger = watch.ledger
        self._database = watch.ledger.database
        self._turns = turns
        self._edge = edge
        self._followed = 0

    def hello(self, serial: int) -> Welcome:
        later = self._network.signed if self._network.charter.serial > serial else None
        return Welcome(later, list(self._watch.problems))

    def inspect(self, mend: bool, drop_parked: bool) -> ClusterStatus:
        with self._turns.change:
            with self._database.transaction() as connection:
                _, templates = register.totals(connection)
            nodes = self._watch.take_stock(templates, mend=mend, drop_parked=drop_parked)
            if mend:
                self._ledger.record(self._edge, Event("repair"))
            return ClusterStatus(datetime.fromtimestamp(began(self._epoch()), UTC), nodes)

    def refresh(self) -> list[int]:
        """Return the nodes that took part. Until the commit, stopping anywhere changes nothing."""
        charter = self._network.charter
        if not scheme_for(charter.settings).refreshes:
            raise InvalidInputError(f"{charter.settings.method} has no shares to refresh")
        self._settle()  # Whatever takes long happens here, while enrolments go on.
        with self._turns.change:
            state, job, nodes = state_of(self._ledger), random_id(), self._settle()
            with self._database.transaction(durable=True):
                new = next_epoch(max(state.epoch, self._database.fact("preparing", b"")))
                self._database.set_fact("preparing", new)
            self._network.all_of(
                nodes, lambda link: link.call(NodeDesk.prepare_refresh, job, nodes, state, new)
            )
            with self._turns.commit, self._ledger.audited(self._edge, durable=True) as (on, events):
                self._ledger.require(state.version)
                if self._database.fact("preparing") != new:
                    raise OvertakenError("another refresh is under way; try again")
                self._database.set_fact("epoch", new)
                self._database.set_fact("departed", b"")
                self._ledger.advance(on, self._ledger.next_change())
                events.append(Event("refresh"))
        self._watch.each(lambda link: link.call(NodeDesk.settle, link.node in nodes))
        return list(nodes)

    def take_over(self, offer: Offer, people: list[Person], trail: list[AuditEntry]) -> None:
        """The templates are shared afresh, so the embedded gallery's shares fit none of them."""
        assert isinstance(offer, Receipt)
        with self._turns.change:
            change = arrival.plan(self._ledger, people)
            RemoteNodes(self._watch, self._edge).stage(change, offer)
            with self._turns.commit:
                arrival.commit(self._ledger, self._edge, change, people, trail)

    def follow_charter(self) -> None:
        """Take the policy from a new cluster file, and note whether a node's key has left it."""
        charter = self._network.charter
        if charter.serial == self._followed:
            return
        with self._database.transaction():
            if int(self._database.fact("serial", b"0")) >= charter.serial:
                self._followed = charter.serial
                return
        keys = [card.fingerprint.encode() for card in charter.nodes.values()]
        with self._turns.change, self._turns.commit:
            if charter.settings.policy != self._ledger.settings.policy:
                self._ledger.set_policy(self._edge, charter.settings.policy)
            with self._ledger.audited(self._edge, durable=True) as (_, events):
                if int(self._database.fact("serial", b"0")) < charter.serial:
                    if set(self._database.fact("nodes", b"").split()).difference(keys):
                        self._database.set_fact("departed", b"yes")
                    self._database.set_fact("nodes", b" ".join(keys))
                    self._database.set_fact("serial", b"%d" % charter.serial)
                    events.append(Event("cluster", f"file {charter.serial}"))

    def refresh_if_due(self) -> None:
        """By the schedule, or because a node has left with shares that still fit."""
        charter = self._network.charter
        with self._database.transaction():
            departed = self._database.fact("departed", b"")
        old = 0 < charter.refresh_hours * 3600 <= time.time() - began(self._epoch())
        if (departed or old) and scheme_for(charter.settings).refreshes:
            log.info("refreshed the shares of nodes %s", self.refresh())

    def _epoch(self) -> bytes:
        return state_of(self._ledger).epoch

    def _settle(self) -> tuple[int, ...]:
        """The nodes that are up to date, and done with the refresh before."""
        ready, failures = self._watch.each(lambda link: link.call(NodeDesk.settle, True))
        if len(ready) < self._network.charter.quorum:
            raise self._network.too_few(failures)
        return tuple(ready)
