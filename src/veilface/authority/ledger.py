"""The authority's store. Whatever changes in it is audited in the same transaction."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import sqlalchemy as sa

from veilface.authority.anchor import START, Anchor
from veilface.authority.audit import AuditTrail, Event
from veilface.authority.schema import changes, schema
from veilface.core.settings import Settings
from veilface.core.tickets import EMPTY_GALLERY, PLACES, Change, Version
from veilface.storage.database import Database
from veilface.storage.sealing import Key

LOCAL_EDGE = "local"


class Ledger:
    def __init__(self, database: Database, key: Key, anchor: Anchor) -> None:
        self.database = database
        self.edge = LOCAL_EDGE
        self.trail = AuditTrail(key.derive("audit"), anchor, self.edge)
        self._lookup_key = key.derive("names")
        with database.transaction():  # Sealed, so that editing the folder cannot lower a threshold.
            sealed = database.fact("settings")
        self.settings = Settings.decode(key.unseal(sealed, b"settings", "the gallery's settings"))

    @classmethod
    def create(
        cls, path: Path, key: Key, anchor: Anchor, settings: Settings, gallery_id: str
    ) -> Self:
        database = Database.create(
            path,
            schema,
            gallery=gallery_id.encode(),
            settings=key.seal(settings.encode(), b"settings"),
            version=EMPTY_GALLERY.encode(),
            permissions=b"",
        )
        anchor.write(START)
        ledger = cls(database, key, anchor)
        ledger.record(Event("init"), durable=True)
        return ledger

    def lookup(self, name: str) -> bytes:
        return hmac.digest(self._lookup_key, name.encode(), "sha256")

    @contextmanager
    def audited(self, *, durable: bool) -> Iterator[tuple[sa.Connection, list[Event]]]:
        """A transaction, and a list for the events that describe it."""
        events: list[Event] = []
        with self.database.transaction(durable=durable) as connection:
            yield connection, events
            end = self.trail.append(connection, events)
        self.trail.anchor.write(end)

    def record(self, event: Event, *, durable: bool = False) -> None:
        with self.audited(durable=durable) as (_, events):
            events.append(event)

    def version(self) -> Version:
        return Version.decode(self.database.fact("version"))

    def advance(self, connection: sa.Connection, change: Change) -> None:
        row = {
            "number": change.after.number,
            "before": change.before.encode(),
            "after": change.after.encode(),
            "added": change.added.tobytes(),
            "erased": change.erased.tobytes(),
        }
        connection.execute(changes.insert(), row)
        self.database.set_fact("version", change.after.encode())

    def history(self, after: int) -> list[Change]:
        later = sa.select(changes).where(changes.c.number > after).order_by(changes.c.number)
        with self.database.transaction() as connection:
            return [
                Change(
                    Version.decode(row.before),
                    Version.decode(row.after),
                    np.frombuffer(row.added, PLACES),
                    np.frombuffer(row.erased, PLACES),
                )
                for row in connection.execute(later)
            ]
