"""What the authority does for the cluster as a whole, when asked or when it is due."""

import time
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from veilface.authority import arrival, register
from veilface.authority.audit import Event
from veilface.authority.desk import Turns
from veilface.authority.history import state_of
from veilface.authority.inspection import Inspection
from veilface.authority.ledger import policy_event
from veilface.authority.roster import Roster
from veilface.cluster.authority.nodes import NodeStatus, RemoteNodes, Watch
from veilface.cluster.node.desk import Care, NodeDesk
from veilface.core.epochs import State, began, next_epoch
from veilface.core.errors import InvalidInputError, OvertakenError
from veilface.core.offers import Offer, Receipt
from veilface.core.records import Person
from veilface.core.tickets import EMPTY_GALLERY, NO_PLACES, Places, PlaceSet, random_id
from veilface.vaults.schemes import scheme_for
from veilface.wire.server import log


class Welcome(NamedTuple):
    serial: int  # Of the authority's cluster file.
    troubled: list[int]


class ClusterStatus(NamedTuple):
    refreshed: datetime
    nodes: list[NodeStatus]
    lost: list[str]  # People with a template that cannot be repaired.


class Upkeep:
    def __init__(self, watch: Watch, turns: Turns, edge: str) -> None:
        self._watch = watch
        self._network = watch.network
        self._ledger = watch.ledger
        self._database = watch.ledger.database
        self._turns = turns
        self._edge = edge
        self._followed = 0

    def hello(self) -> Welcome:
        return Welcome(self._network.charter.serial, list(self._watch.problems))

    def inspect(self, care: Care) -> ClusterStatus:
        with self._turns.change:
            with self._database.transaction() as connection:
                _, templates = register.totals(connection)
            nodes = self._watch.take_stock(templates, care)
            lost = self._lost() if any(node.problem for node in nodes) else NO_PLACES
            with self._database.transaction() as connection:
                names = sorted(
                    m.name for m in register.holders_of(connection, lost["slot"].tolist())
                )
            if care.drop_lost and names:
                with self._turns.commit:
                    Roster(self._ledger, self._edge).erase(lost)
                return self.inspect(care._replace(drop_lost=False))
            if care.mend:
                self._ledger.record(self._edge, Event("repair"))
            return ClusterStatus(datetime.fromtimestamp(began(self._epoch()), UTC), nodes, names)

    def refresh(self) -> list[int]:
        """Return the nodes that took part. Until the commit, stopping anywhere changes nothing."""
        charter = self._network.charter
        if not scheme_for(charter.settings).refreshes:
            raise InvalidInputError(f"{charter.settings.method} has no shares to refresh")
        self._settle(patient=True)  # Whatever takes long happens here, while enrolments go on.
        with self._turns.change:
            state, job, nodes = state_of(self._ledger), random_id(), self._settle(patient=False)
            with self._database.transaction(durable=True):
                self._require(state)  # Or this would replace seeds that have been committed to.
                new = next_epoch(max(state.epoch, self._database.fact("preparing", b"")))
                self._database.set_fact("preparing", new)
            self._network.all_of(
                nodes,
                lambda link: link.for_job().call(NodeDesk.prepare_refresh, job, nodes, state, new),
            )
            with self._turns.commit, self._ledger.audited(self._edge, durable=True) as (on, events):
                self._require(state)
                if self._database.fact("preparing") != new:
                    raise OvertakenError("another refresh is under way; try again")
                self._database.set_fact("epoch", new)
                if int(self._database.fact("departed", b"0")) <= charter.serial:
                    self._database.set_fact("departed", b"0")
                self._ledger.advance(on, self._ledger.next_change())
                events.append(Event("refresh"))
        self._watch.each(lambda link: link.call(NodeDesk.settle, link.node in nodes))
        return list(nodes)

    def take_over(self, offer: Offer, people: list[Person], trail: Inspection) -> None:
        """The templates are shared afresh, so the embedded gallery's shares fit none of them."""
        assert isinstance(offer, Receipt)
        with self._turns.change:
            change = arrival.plan(self._ledger, people)
            RemoteNodes(self._watch, self._edge).stage(change, offer)
            with self._turns.commit:
                arrival.commit(self._ledger, self._edge, change, people, trail)

    def follow_charter(self) -> None:
        """Take the policy from a new cluster file, and note whether a node's key has left it."""
        charter, database = self._network.charter, self._database
        if charter.serial == self._followed:
            return
        self._ledger.signed_policy = policy = charter.settings.policy
        keys = [card.fingerprint.encode() for card in charter.nodes.values()]
        with self._ledger.audited(self._edge, durable=True) as (_, events):
            if int(database.fact("serial", b"0")) < charter.serial:
                events.append(Event("cluster", f"file {charter.serial}"))
                if set(database.fact("nodes", b"").split()).difference(keys):
                    database.set_fact("departed", b"%d" % charter.serial)
                if database.fact("policy", b"") not in (b"", repr(policy).encode()):
                    events.append(policy_event(policy))
                database.set_fact("nodes", b" ".join(keys))
                database.set_fact("policy", repr(policy).encode())
                database.set_fact("serial", b"%d" % charter.serial)
        self._followed = charter.serial

    def refresh_if_due(self) -> None:
        """By the schedule, or because a node has left with shares that still fit."""
        charter = self._network.charter
        with self._database.transaction():
            departed = int(self._database.fact("departed", b"0"))
        old = 0 < charter.refresh_hours * 3600 <= time.time() - began(self._epoch())
        if (departed or old) and scheme_for(charter.settings).refreshes:
            log.info("refreshed the shares of nodes %s", self.refresh())

    def _require(self, state: State) -> None:
        self._ledger.require(state.version)
        if self._database.fact("epoch") != state.epoch:
            raise OvertakenError("the shares were refreshed meanwhile; try again")

    def _lost(self) -> Places:
        """The templates that too few nodes hold for a repair. It takes every node's word."""
        epoch, charter = self._epoch(), self._network.charter
        held, silent = self._watch.each(lambda link: link.for_job().call(NodeDesk.holdings, epoch))
        everybody = self._ledger.news(EMPTY_GALLERY).added
        copies = np.sum([PlaceSet(places).has(everybody) for places in held.values()], axis=0)
        return NO_PLACES if silent else everybody[copies <= charter.f]

    def _epoch(self) -> bytes:
        return state_of(self._ledger).epoch

    def _settle(self, *, patient: bool) -> tuple[int, ...]:
        """The nodes that are up to date, and done with the refresh before."""
        ready, failures = self._watch.each(lambda link: link.call(NodeDesk.settle, patient))
        if len(ready) < self._network.charter.quorum:
            raise self._network.too_few(failures)
        return tuple(ready)
