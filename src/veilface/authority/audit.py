"""The audit trail: each entry's MAC covers the one before it."""

import hmac
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from veilface.authority.anchor import START, Anchor, Link
from veilface.authority.schema import audit
from veilface.storage.database import first_row, insert_rows

_LATEST = sa.select(audit.c.number, audit.c.mac).order_by(audit.c.number.desc()).limit(1)
_as_json = json.JSONEncoder(default=repr).encode  # A tampered column can hold any type.


class Event(NamedTuple):
    event: str
    outcome: str = "done"
    person: str | None = None
    resource: str | None = None


class AuditTrail:
    def __init__(self, key: bytes, anchor: Anchor) -> None:
        self.anchor = anchor
        self._key = key

    def append(self, connection: sa.Connection, entries: Iterable[tuple[int, Event, str]]) -> Link:
        """Take events with their time and edge. Return the new end, to anchor once committed."""
        # Going on from the anchor leaves a gap for good where entries were cut off.
        link = self.anchor.read()
        number, mac = first_row(connection, _LATEST) or START
        if number > link.number:
            link = Link(number, mac if isinstance(mac, bytes) else START.mac)

        def rows() -> Iterator[tuple[object, ...]]:
            nonlocal link
            for milliseconds, event, edge in entries:
                fields = (link.number + 1, milliseconds, *event, edge, link.mac)
                link = Link(link.number + 1, self.mac(fields))
                yield (*fields, link.mac)

        insert_rows(connection, audit, rows())
        return link

    def mac(self, fields: Sequence[Any]) -> bytes:
        """Of a row's columns, up to `previous`."""
        *told, previous = fields
        chained = previous.hex() if isinstance(previous, bytes) else None
        return hmac.digest(self._key, _as_json([*told, chained]).encode(), "sha256")
