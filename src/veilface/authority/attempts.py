"""Deciding attempts: check the limits, issue a ticket, learn the hits, and audit."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from veilface.authority import directory, register
from veilface.authority.audit import Event
from veilface.authority.ledger import Ledger
from veilface.authority.limits import Caller, Tally
from veilface.authority.register import Member
from veilface.core.decision import Decision, Reason
from veilface.core.errors import StorageError, UnavailableError
from veilface.core.policy import Purpose
from veilface.core.tickets import Slots, Ticket


class Ask(NamedTuple):
    """One probe."""

    hits: Callable[[Ticket], Slots]  # Has a ticket carried out, and gives the slots that matched.
    keyed: bool


_NO_MATCH = Decision(Reason.NO_MATCH, "the face does not match")
_NOBODY = Decision(Reason.NO_MATCH, "the face matches nobody")
_AMBIGUOUS = Decision(Reason.AMBIGUOUS, "the face matches more than one person; verify by name")


class Attempts:
    def __init__(self, ledger: Ledger, caller: Caller) -> None:
        self._ledger = ledger
        self._caller = caller

    def verify(self, name: str, resource: str | None, ask: Ask) -> Decision:
        """An unknown name takes the same path, with no candidates, and gets the same answers."""
        ledger, lookup = self._ledger, self._ledger.lookup(name)
        tally = Tally(self._caller, lookup)
        with ledger.database.transaction() as connection:
            member, ticket = self._claim(connection, lookup, Purpose.VERIFY)
            obstacle = tally.charge(connection, ledger.policy)
        event = Event("verify", person=member.id if member else None, resource=resource)
        if obstacle:
            return self._locked(event, obstacle)

        matched = self._matched(ticket, ask, event, tally)
        with ledger.audited(self._caller.edge, durable=False) as (connection, events):
            if member is None or member not in matched:
                decision = _NO_MATCH
            elif resource is not None and not register.is_allowed(connection, member, resource):
                decision = Decision(Reason.NOT_ALLOWED, f"not allowed at {resource}")
                tally.no_failure(connection)
            else:
                decision = self._accept(connection, member)
                tally.succeeded(connection)
            events.append(event._replace(outcome=decision.reason))
        return decision

    def identify(self, resource: str | None, ask: Ask) -> Decision:
        ledger, tally = self._ledger, Tally(self._caller, None)
        with ledger.database.transaction() as connection:
            version = ledger.version()
            slots = None if resource is None else ledger.allowed_at(connection, resource)
            obstacle = tally.charge(connection, ledger.policy)
        event = Event("identify", resource=resource)
        if obstacle:
            return self._locked(event, obstacle)

        matched = self._matched(Ticket(Purpose.IDENTIFY, version, slots), ask, event, tally)
        with ledger.audited(self._caller.edge, durable=False) as (connection, events):
            decision = _AMBIGUOUS if matched else _NOBODY
            if len(matched) == 1:
                member = matched.pop()
                decision, event = self._accept(connection, member), event._replace(person=member.id)
                tally.succeeded(connection)
            events.append(event._replace(outcome=decision.reason))
        return decision

    def lookalikes(self, ask: Ask) -> set[str]:
        """The names that a face about to be enrolled would be identified as."""
        with self._ledger.database.transaction():
            ticket = Ticket(Purpose.SCREEN, self._ledger.version(), None)
        return {member.name for member in self._matched(ticket, ask, Event("enroll"))}

    def could_be(self, name: str, ask: Ask) -> bool:
        """Whether a further template resembles those that this name has, if it has any."""
        with self._ledger.database.transaction() as connection:
            member, ticket = self._claim(connection, self._ledger.lookup(name), Purpose.ADD)
        return member is None or bool(self._matched(ticket, ask, Event("add", person=member.id)))

    def _claim(
        self, connection: sa.Connection, lookup: bytes, purpose: Purpose
    ) -> tuple[Member | None, Ticket]:
        found = register.find(connection, [lookup])
        slots = np.empty(0, np.int64)
        for places in register.places_of(connection, found.values()).values():
            slots = places["slot"]
        return found.get(lookup), Ticket(purpose, self._ledger.version(), slots)

    def _matched(
        self, ticket: Ticket, ask: Ask, event: Event, tally: Tally | None = None
    ) -> set[Member]:
        """An attempt that breaks off is audited too. It told nobody anything, so it is free."""
        ledger, edge = self._ledger, self._caller.edge
        try:
            hits = ask.hits(ticket)
            with ledger.database.transaction() as connection:
                ledger.require(ticket.version)  # Or a slot might be somebody else's by now.
                return register.owners(connection, map(int, hits), ask.keyed)
        except UnavailableError:
            with (
                suppress(StorageError),
                ledger.audited(edge, durable=False) as (connection, events),
            ):
                events.append(event._replace(outcome=Reason.UNAVAILABLE))
                if tally:
                    tally.no_failure(connection)
                    tally.no_miss(connection)
            raise

    def _locked(self, event: Event, obstacle: str) -> Decision:
        self._ledger.record(self._caller.edge, event._replace(outcome=Reason.LOCKED))
        return Decision(Reason.LOCKED, obstacle)

    def _accept(self, connection: sa.Connection, member: Member) -> Decision:
        sealed = None
        if self._ledger.settings.method == "secure-knn":
            person = directory.described(connection, "number", member.number)
            sealed = self._ledger.seal_permissions(person) if person else None
        told = f"the face matches {member.name}"
        return Decision(Reason.MATCH, told, member.name, member.id, sealed)
