"""Taking over the people and the audit trail of an embedded gallery."""

import os
from collections.abc import Sequence

import sqlalchemy as sa

from veilface.authority import register
from veilface.authority.audit import Event
from veilface.authority.inspection import Inspection
from veilface.authority.ledger import Ledger
from veilface.authority.register import Member
from veilface.authority.schema import people
from veilface.core.errors import GalleryExistsError, InvalidInputError
from veilface.core.policy import MAX_TEMPLATES
from veilface.core.records import AuditEntry, Person
from veilface.core.tickets import Change
from veilface.storage.database import insert_rows


def plan(ledger: Ledger, persons: Sequence[Person]) -> Change:
    """`persons` come in the order of their templates, those with a personal key last."""
    keyed = [person.keyed for person in persons]
    if keyed != sorted(keyed) or not all(0 < p.templates <= MAX_TEMPLATES for p in persons):
        raise InvalidInputError("these are not the people of a gallery")
    with ledger.database.transaction() as connection:
        if connection.scalar(sa.select(people.c.number).limit(1)) is not None:
            raise GalleryExistsError("people were enrolled in this cluster; move to a new one")
        count = sum(person.templates for person in persons)
        return ledger.next_change(register.new_places(connection, count))


def commit(
    ledger: Ledger,
    edge: str,
    change: Change,
    persons: Sequence[Person],
    trail: Inspection,
) -> None:
    """Ids and times stay as they were. The entries follow the cluster's own, with new numbers."""
    members = [Member(number, person.id, person.name) for number, person in enumerate(persons)]
    forgotten = {entry.person_id for entry in trail.entries if entry.person_id} - {
        m.id for m in members
    }
    rows = [
        (p.id, ledger.lookup(p.name), p.name.encode(), int(p.enrolled.timestamp())) for p in persons
    ]
    rows += [(person, os.urandom(32), b"", 0) for person in forgotten]
    with ledger.audited(edge, durable=True) as (connection, events):
        ledger.require(change.before)
        insert_rows(
            connection,
            people,
            (
                (number, person, lookup, name, ledger.vouch(person, name), enrolled, not name)
                for number, (person, lookup, name, enrolled) in enumerate(rows)
            ),
        )
        holders = [number for number, p in enumerate(persons) for _ in range(p.templates)]
        plain = sum(person.templates for person in persons if not person.keyed)
        for part, keyed in ((slice(plain), False), (slice(plain, None), True)):
            register.fill_slots(connection, change.added[part], holders[part], keyed)
        allowed = zip(members, persons, strict=True)
        register.grant(connection, ((m, resource) for m, p in allowed for resource in p.allow))
        ledger.advance(connection, change)
        ledger.trail.append(connection, map(_as_event, trail.entries))
        events.append(Event("move", f"despite: {trail.problems}" if trail.problems else "done"))


def _as_event(entry: AuditEntry) -> tuple[int, Event, str]:
    milliseconds = round(entry.time.timestamp() * 1000) if entry.time else 0
    return (
        milliseconds,
        Event(entry.event, entry.outcome, entry.person_id, entry.resource),
        entry.edge,
    )
