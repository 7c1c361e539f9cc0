"""Who is enrolled, in which slots, and where they are allowed."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from veilface.authority.schema import audit, people, permissions, templates
from veilface.core.errors import ProtocolError
from veilface.core.tickets import ID_BYTES, PLACES, Places, Slots
from veilface.storage.database import first_row, insert_rows, key_batches

Vouch = Callable[[str, bytes], bytes]
MEMBER = (people.c.number, people.c.id, people.c.name)
KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
_BY_LOOKUP = sa.select(people.c.lookup, *MEMBER).where(people.c.lookup.in_(KEYS))
_BY_SLOT = (
    sa.select(*MEMBER, templates.c.keyed)
    .join(templates)
    .where(templates.c.slot == sa.bindparam("slot"))
)
_PLACES = sa.select(templates).where(templates.c.person.in_(KEYS)).order_by(templates.c.slot)
_PERMISSION = (permissions.c.resource == sa.bindparam("resource")) & (
    permissions.c.person == sa.bindparam("person")
)
_ALLOWED = sa.select(permissions.c.person).where(_PERMISSION)
_DENY = sa.delete(permissions).where(_PERMISSION)
_SET_SLOT = sa.update(templates).where(templates.c.slot == sa.bindparam("at"))


class Member(NamedTuple):
    number: int
    id: str
    name: str


def find(connection: sa.Connection, lookups: Sequence[bytes]) -> dict[bytes, Member]:
    return {
        lookup: Member(number, person, name.decode())
        for keys in key_batches(lookups)
        for lookup, number, person, name in connection.execute(_BY_LOOKUP, keys)
    }


def owners(connection: sa.Connection, slots: Iterable[int], keyed: bool) -> set[Member]:
    """Whose these slots are. It stops at three people, which is already too many.

    A probe with a personal key counts only against templates with one, and the reverse.
    """
    found: set[Member] = set()
    for slot in slots:
        row = first_row(connection, _BY_SLOT, slot=slot)
        if row is None:
            raise ProtocolError("the nodes matched a template of nobody's; run `veilface status`")
        if row[3] == keyed:
            found.add(Member(row[0], row[1], row[2].decode()))
        if len(found) == 3:
            break
    return found


def holders_of(connection: sa.Connection, slots: Sequence[int]) -> set[Member]:
    query = sa.select(*MEMBER).join(templates).where(templates.c.slot.in_(KEYS))
    return {
        Member(number, person, name.decode())
        for keys in key_batches(slots)
        for number, person, name in connection.execute(query, keys)
    }


def places_of(connection: sa.Connection, members: Iterable[Member]) -> dict[int, Places]:
    """Each member's templates, by the member's number."""
    found = defaultdict(list)
    for keys in key_batches([member.number for member in members]):
        for slot, record, person, _ in connection.execute(_PLACES, keys):
            found[person].append((slot, record))
    return {person: np.array(rows, PLACES) for person, rows in found.items()}


def is_keyed(connection: sa.Connection, members: Iterable[Member]) -> set[bool]:
    """Whether these members' templates are turned by personal keys."""
    batches = key_batches([member.number for member in members])
    return {row.keyed for keys in batches for row in connection.execute(_PLACES, keys)}


def occupied(connection: sa.Connection) -> list[tuple[int, bytes, int]]:
    """The slot, record id and person of every template."""
    rows = connection.execute(sa.select(templates).where(templates.c.person.is_not(None)))
    return sorted((slot, record, person) for slot, record, person, _ in rows)


def new_places(connection: sa.Connection, count: int) -> Places:
    """Free slots first, so that the gallery does not grow as people come and go."""
    free = sa.select(templates.c.slot).where(templates.c.person.is_(None))
    slots = list(connection.scalars(free.order_by(templates.c.slot).limit(count)))
    end = _next_number(connection, templates.c.slot)
    places = np.empty(count, PLACES)
    places["slot"] = [*slots, *range(end, end + count - len(slots))]
    places["record"] = np.frombuffer(os.urandom(count * ID_BYTES), PLACES["record"])
    return places


def add_people(
    connection: sa.Connection, names: dict[bytes, str], now: int, vouch: Vouch
) -> dict[bytes, Member]:
    first = _next_number(connection, people.c.number)
    added = {
        lookup: Member(number, os.urandom(8).hex(), name)
        for number, (lookup, name) in enumerate(names.items(), first)
    }
    rows = (
        (number, person, lookup, name.encode(), vouch(person, name.encode()), now, False)
        for lookup, (number, person, name) in added.items()
    )
    insert_rows(connection, people, rows)
    return added


def fill_slots(
    connection: sa.Connection, places: Places, holders: Sequence[int], keyed: bool
) -> None:
    end = _next_number(connection, templates.c.slot)
    rows = [(*place, holder) for place, holder in zip(places.tolist(), holders, strict=True)]
    if reused := [{"at": s, "record": r, "person": p} for s, r, p in rows if s < end]:
        connection.execute(_SET_SLOT.values(keyed=keyed), reused)
    insert_rows(connection, templates, ((*row, keyed) for row in rows if row[0] >= end))


def free_slots(connection: sa.Connection, places: Places) -> None:
    if len(places):
        connection.execute(_SET_SLOT, [{"at": s, "person": None} for s in places["slot"].tolist()])


def remove_person(connection: sa.Connection, member: Member, vouch: Vouch) -> None:
    """Overwrite the name where it lies. The row stays, with its id, as a tombstone."""
    connection.execute(sa.delete(permissions).where(permissions.c.person == member.number))
    zeros = bytes(len(member.name.encode()))
    blank = {
        "name": zeros,
        "voucher": vouch(member.id, zeros),
        "lookup": os.urandom(32),
        "forgotten": True,
    }
    connection.execute(sa.update(people).where(people.c.number == member.number).values(blank))


def is_allowed(connection: sa.Connection, member: Member, resource: str) -> bool:
    return first_row(connection, _ALLOWED, resource=resource, person=member.number) is not None


def grant(connection: sa.Connection, pairs: Iterable[tuple[Member, str]]) -> None:
    insert_rows(connection, permissions, ((resource, member.number) for member, resource in pairs))


def revoke(connection: sa.Connection, member: Member, resource: str) -> None:
    connection.execute(_DENY, {"resource": resource, "person": member.number})


def slots_allowed(connection: sa.Connection, resource: str) -> Slots:
    allowed = sa.select(templates.c.slot).join(
        permissions, permissions.c.person == templates.c.person
    )
    slots = connection.scalars(allowed.where(permissions.c.resource == resource))
    return np.sort(np.array(slots.all(), np.int64))


def unused(connection: sa.Connection, since: float) -> list[str]:
    used = sa.select(audit.c.person).where(
        audit.c.time >= int(since * 1000),
        (audit.c.outcome == "match") | audit.c.event.in_(["add", "replace"]),
    )
    recent = set(connection.scalars(used.distinct()))
    old = sa.select(people.c.id, people.c.name).where(
        people.c.enrolled < since, ~people.c.forgotten
    )
    return sorted(name.decode() for person, name in connection.execute(old) if person not in recent)


def totals(connection: sa.Connection) -> tuple[int, int]:
    """How many people there are, and how many templates."""
    owner = templates.c.person
    persons, held = connection.execute(
        sa.select(sa.func.count(owner.distinct()), sa.func.count(owner))
    ).one()
    return persons, held


def _next_number(connection: sa.Connection, column: sa.ColumnElement[int]) -> int:
    highest = connection.scalar(sa.select(sa.func.max(column)))
    return 0 if highest is None else highest + 1
