"""Who is enrolled, in which slots, and where they are allowed."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from veilface.authority.schema import audit, people, permissions, templates
from veilface.core.errors import ProtocolError
from veilface.core.records import PeoplePage, Person
from veilface.core.tickets import ID_BYTES, PLACES, Places, Slots
from veilface.storage.database import first_row, insert_rows, key_batches

Vouch = Callable[[str, bytes], bytes]
_MEMBER = (people.c.number, people.c.id, people.c.name)
_KEYS: sa.BindParameter[Any] = sa.bindparam("keys", expanding=True)
_BY_LOOKUP = sa.select(people.c.lookup, *_MEMBER).where(people.c.lookup.in_(_KEYS))
_BY_SLOT = (
    sa.select(*_MEMBER, templates.c.keyed)
    .join(templates)
    .where(templates.c.slot == sa.bindparam("slot"))
)
_PLACES = sa.select(templates).where(templates.c.person.in_(_KEYS)).order_by(templates.c.slot)
_PERMISSION = (permissions.c.resource == sa.bindparam("resource")) & (
    permissions.c.person == sa.bindparam("person")
)
_ALLOWED = sa.select(permissions.c.person).where(_PERMISSION)
_ALLOWED_AT = sa.select(permissions.c.person).where(permissions.c.resource.in_(_KEYS))
_NAMES = sa.select(people.c.number, people.c.name).where(~people.c.forgotten)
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
    query = sa.select(*_MEMBER).join(templates).where(templates.c.slot.in_(_KEYS))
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


def everybody(connection: sa.Connection, ids: Sequence[str] | None) -> list[Person]:
    if ids is None:
        return _describe(connection)
    batches = (people.c.id.in_(keys["keys"]) for keys in key_batches(list(set(ids))))
    found = [person for batch in batches for person in _describe(connection, batch)]
    return sorted(found, key=lambda person: _order(person.name))


def _describe(connection: sa.Connection, *wanted: sa.ColumnElement[bool]) -> list[Person]:
    """Everybody who fits these conditions, by name."""
    allowed = defaultdict(list)
    for resource, person in connection.execute(sa.select(permissions).join(people).where(*wanted)):
        allowed[person].append(resource)
    keys = sa.func.count().filter(templates.c.keyed)
    counted = sa.select(*_MEMBER, people.c.enrolled, sa.func.count(), keys).join(templates)
    found = [
        Person(
            name.decode(),
            person,
            count,
            keyed > 0,
            tuple(sorted(allowed.get(number, ()))),
            datetime.fromtimestamp(enrolled, UTC),
        )
        for number, person, name, enrolled, count, keyed in connection.execute(
            counted.where(*wanted).group_by(people.c.number)
        )
    ]
    return sorted(found, key=lambda person: _order(person.name))


def described(connection: sa.Connection, column: str, value: object) -> Person | None:
    return next(iter(_describe(connection, people.c[column] == value)), None)


def resources(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(permissions.c.resource).distinct()))


def search(connection: sa.Connection, part: str, offset: int, limit: int) -> PeoplePage:
    """No index holds a name, so all are read; but only those on the page are described."""
    part, rows = part.casefold(), connection.execute(_NAMES).all()
    fitting = [name for name in resources(connection) if part in name.casefold()] if part else []
    allowed = {
        person for keys in key_batches(fitting) for person in connection.scalars(_ALLOWED_AT, keys)
    }
    found = sorted(
        (order, number)
        for number, name in rows
        if part in (order := _order(name.decode()))[0] or number in allowed
    )
    numbers = [number for _, number in found[offset : offset + limit]]
    return PeoplePage(_describe(connection, people.c.number.in_(numbers)), len(found))


def _order(name: str) -> tuple[str, str]:
    return name.casefold(), name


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
