"""Describing people, for lists and searches."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime

import sqlalchemy as sa

from veilface.authority.register import KEYS, MEMBER
from veilface.authority.schema import people, permissions, templates
from veilface.core.records import PeoplePage, Person
from veilface.storage.database import key_batches

_ALLOWED_AT = sa.select(permissions.c.person).where(permissions.c.resource.in_(KEYS))
_NAMES = sa.select(people.c.number, people.c.name).where(~people.c.forgotten)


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
    counted = sa.select(*MEMBER, people.c.enrolled, sa.func.count(), keys).join(templates)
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
