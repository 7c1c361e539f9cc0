"""Deciding attempts: check the limits, issue a ticket, learn the hits, and audit."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from veilface.authority import limits, register
from veilface.authority.audit import Event
from veilface.authority.ledger import Ledger
from veilface.authority.register import Member
from veilface.core.decision import Decision, Reason
from veilface.core.errors import StorageError, UnavailableError
from veilface.core.policy import Purpose
from veilface.core.tickets import Slots, Ticket


class Ask(NamedTuple):
    """One probe."""

    hits: Callable[[Ticket], Slots]  # Has a ticket carried out, and gives the slots that matched.
    keyed: bool


_CACHED_RESOURCES = 64
_NO_MATCH = Decision(Reason.NO_MATCH, "the face does not match")
_NOBODY = Decision(Reason.NO_MATCH, "the face matches nobody")
_AMBIGUOUS = Decision(Reason.AMBIGUOUS, "the face matches more than one person; verify by name")


class Attempts:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._allowed: dict[str, Slots] = {}
        self._allowed_as_of: object = None

    def verify(self, name: str, resource: str | None, ask: Ask) -> Decision:
        """An unknown name takes the same path, with no candidates, and gets the same answers."""
        ledger, lookup = self._ledger, self._ledger.lookup(name)
        with ledger.database.transaction() as connection:
            member, ticket = self._claim(connection, lookup, Purpose.VERIFY)
            obstacle = limits.obstacle(connection, ledger.settings.policy, lookup, ledger.edge)
        event = Event("verify", person=member.id if member else None, resource=resource)
        if obstacle:
            ledger.record(event._replace(outcome=Reason.LOCKED))
            return Decision(Reason.LOCKED, obstacle)

        hits = self._hits(ticket, ask, event)
        with ledger.audited(durable=False) as (connection, events):
            if member is None or member not in register.owners(connection, hits, ask.keyed):
                decision = _NO_MATCH
                limits.count_failure(connection, lookup, ledger.edge)
            elif resource is not None and not register.is_allowed(connection, member, resource):
                decision = Decision(Reason.NOT_ALLOWED, f"not allowed at {resource}")
            else:
                decision = _accept(member)
                limits.reset(connection, lookup, ledger.edge)
            events.append(event._replace(outcome=decision.reason))
        return decision

    def identify(self, resource: str | None, ask: Ask) -> Decision:
        with self._ledger.database.transaction() as connection:
            ticket = self._search(connection, resource)
        event = Event("identify", resource=resource)
        hits = self._hits(ticket, ask, event)
        with self._ledger.audited(durable=False) as (connection, events):
            matched = register.owners(connection, hits, ask.keyed)
            decision = _AMBIGUOUS if matched else _NOBODY
            if len(matched) == 1:
                member = matched.pop()
                decision, event = _accept(member), event._replace(person=member.id)
            events.append(event._replace(outcome=decision.reason))
        return decision

    def lookalikes(self, ask: Ask) -> set[str]:
        """The names that a face about to be enrolled would be identified as."""
        with self._ledger.database.transaction() as connection:
            ticket = Ticket(Purpose.SCREEN, self._ledger.version(), None)
        hits = self._hits(ticket, ask, Event("enroll"))
        with self._ledger.database.transaction() as connection:
            return {member.name for member in register.owners(connection, hits, ask.keyed)}

    def could_be(self, name: str, ask: Ask) -> bool:
        """Whether a further template resembles those that this name has, if it has any."""
        with self._ledger.database.transaction() as connection:
            member, ticket = self._claim(connection, self._ledger.lookup(name), Purpose.ADD)
        return member is None or bool(self._hits(ticket, ask, Event("add", person=member.id)))

    def _claim(
        self, connection: sa.Connection, lookup: bytes, purpose: Purpose
    ) -> tuple[Member | None, Ticket]:
        found = register.find(connection, [lookup])
        slots = np.empty(0, np.int64)
        for places in register.places_of(connection, found.values()).values():
            slots = places["slot"]
        return found.get(lookup), Ticket(purpose, self._ledger.version(), slots)

    def _search(self, connection: sa.Connection, resource: str | None) -> Ticket:
        version = self._ledger.version()
        if resource is None:
            return Ticket(Purpose.IDENTIFY, version, None)
        as_of = (version, self._ledger.database.fact("permissions"))
        if as_of != self._allowed_as_of or len(self._allowed) > _CACHED_RESOURCES:
            self._allowed, self._allowed_as_of = {}, as_of
        if resource not in self._allowed:
            self._allowed[resource] = register.slots_allowed(connection, resource)
        return Ticket(Purpose.IDENTIFY, version, self._allowed[resource])

    def _hits(self, ticket: Ticket, ask: Ask, event: Event) -> list[int]:
        """The slots that matched. An attempt that breaks off is audited too."""
        try:
            hits = ask.hits(ticket)
        except UnavailableError:
            with suppress(StorageError):
                self._ledger.record(event._replace(outcome=Reason.UNAVAILABLE))
            raise
        return [int(slot) for slot in hits]


def _accept(member: Member) -> Decision:
    return Decision(Reason.MATCH, f"the face matches {member.name}", member.name)
