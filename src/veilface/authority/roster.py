"""Administration: enrolling, forgetting, permissions and unlocking."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import sqlalchemy as sa

from veilface.authority import limits, register
from veilface.authority.audit import Event
from veilface.authority.ledger import Ledger
from veilface.authority.register import Member
from veilface.core.errors import AlreadyEnrolledError, EnrolmentRefusedError, UnknownPersonError
from veilface.core.policy import MAX_TEMPLATES
from veilface.core.tickets import NO_PLACES, Change, Places, PlaceSet, random_id


class Mode(StrEnum):
    """What to do with a name that is already enrolled. Each is also an audit event."""

    NEW = "enroll"
    ADD = "add"
    REPLACE = "replace"


@dataclass(frozen=True, slots=True, eq=False)
class Plan:
    """An enrolment that may be committed once the nodes hold its shares."""

    names: Sequence[str]  # One for each template.
    mode: Mode
    keyed: bool
    lookups: dict[str, bytes]
    known: dict[bytes, Member]
    change: Change


class Roster:
    def __init__(self, ledger: Ledger, edge: str) -> None:
        self._ledger = ledger
        self._edge = edge

    def plan(self, names: Sequence[str], mode: Mode, keyed: bool) -> Plan:
        counts = Counter(names)
        lookups = {name: self._ledger.lookup(name) for name in counts}
        with self._ledger.database.transaction() as connection:
            known = register.find(connection, list(lookups.values()))
            if known and mode is Mode.NEW:
                raise AlreadyEnrolledError(
                    f"{next(iter(known.values())).name} is already enrolled; "
                    "use --add for a further template, or --replace to start afresh"
                )
            held = register.places_of(connection, known.values())
            were_keyed = register.is_keyed(connection, known.values())
            if True in were_keyed and not keyed:
                raise EnrolmentRefusedError(
                    "they have a personal key: pass --key, or to do without one, forget them first"
                )
            if mode is Mode.ADD:
                if False in were_keyed and keyed:
                    raise EnrolmentRefusedError("they have no key yet; use --replace to give one")
                counts.update({member.name: len(held[member.number]) for member in known.values()})
            for name, count in counts.items():
                if count > MAX_TEMPLATES:
                    raise EnrolmentRefusedError(
                        f"{name} would have {count} templates, and the limit is {MAX_TEMPLATES}; "
                        "use --replace to start afresh"
                    )
            erased = np.concatenate([NO_PLACES, *(held.values() if mode is Mode.REPLACE else ())])
            change = self._ledger.next_change(register.new_places(connection, len(names)), erased)
        return Plan(names, mode, keyed, lookups, known, change)

    def commit(self, plan: Plan, allow: Sequence[str]) -> None:
        newcomers = {key: name for name, key in plan.lookups.items() if key not in plan.known}
        with self._ledger.audited(self._edge, durable=True) as (connection, events):
            self._ledger.require(plan.change.before)
            members = plan.known | register.add_people(
                connection, newcomers, int(time.time()), self._ledger.vouch
            )
            limits.unlock(connection, list(newcomers))
            register.free_slots(connection, plan.change.erased)
            holders = [members[plan.lookups[name]].number for name in plan.names]
            register.fill_slots(connection, plan.change.added, holders, plan.keyed)
            self._ledger.advance(connection, plan.change)
            events += (
                Event(plan.mode if key in plan.known else Mode.NEW, person=member.id)
                for key, member in members.items()
            )
            granted = [
                (member, resource)
                for key, member in members.items()
                for resource in allow
                if key not in plan.known or not register.is_allowed(connection, member, resource)
            ]
            register.grant(connection, granted)
            events += self._note("allow", granted)

    def forget(self, names: Sequence[str]) -> None:
        with self._ledger.audited(self._edge, durable=True) as (connection, events):
            members = [self._member(connection, name) for name in names]
            places = np.concatenate([*register.places_of(connection, members).values()])
            events += self._erase(connection, places, members)

    def erase(self, places: Places) -> None:
        """Erase those of these templates that still count, and forget who is left with none."""
        with self._ledger.audited(self._edge, durable=True) as (connection, events):
            doomed = PlaceSet(places)
            members = register.holders_of(connection, places["slot"].tolist())
            held = register.places_of(connection, members)
            gone = [own[doomed.has(own)] for own in held.values()]
            if sum(map(len, gone)):
                emptied = [member for member in members if doomed.has(held[member.number]).all()]
                events += self._erase(connection, np.concatenate(gone), emptied)

    def unused(self, days: float) -> list[str]:
        """Who has been neither enrolled nor accepted for so long."""
        with self._ledger.database.transaction() as connection:
            return register.unused(connection, max(0, time.time() - days * 86_400))

    def permit(self, name: str, resource: str, *, allowed: bool) -> bool:
        """Return whether that changed anything."""
        with self._ledger.audited(self._edge, durable=True) as (connection, events):
            member = self._member(connection, name)
            if register.is_allowed(connection, member, resource) == allowed:
                return False
            if allowed:
                register.grant(connection, [(member, resource)])
            else:
                register.revoke(connection, member, resource)
            events += self._note("allow" if allowed else "deny", [(member, resource)])
        return True

    def unlock(self, name: str) -> None:
        with self._ledger.audited(self._edge, durable=True) as (connection, events):
            events.append(Event("unlock", person=self._member(connection, name).id))
            limits.unlock(connection, [self._ledger.lookup(name)])

    def enrolled(self, names: Sequence[str]) -> set[str]:
        with self._ledger.database.transaction() as connection:
            found = register.find(connection, [self._ledger.lookup(name) for name in names])
        return {member.name for member in found.values()}

    def _erase(
        self, connection: sa.Connection, places: Places, members: Sequence[Member]
    ) -> list[Event]:
        """`members` are those who have no other templates than these."""
        register.free_slots(connection, places)
        for member in members:
            register.remove_person(connection, member, self._ledger.vouch)
        limits.unlock(connection, [self._ledger.lookup(member.name) for member in members])
        self._ledger.advance(connection, self._ledger.next_change(erased=places))
        return [Event("forget", person=member.id) for member in members]

    def _note(self, event: str, pairs: Sequence[tuple[Member, str]]) -> list[Event]:
        self._ledger.database.set_fact("permissions", random_id())  # Outdates cached candidates.
        return [Event(event, person=member.id, resource=resource) for member, resource in pairs]

    def _member(self, connection: sa.Connection, name: str) -> Member:
        for member in register.find(connection, [self._ledger.lookup(name)]).values():
            return member
        raise UnknownPersonError(f"nobody is enrolled as {name}; `veilface people` lists the names")
