"""The authority's store. Whatever changes in it is audited in the same transaction."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import sqlalchemy as sa

from veilface.authority.anchor import START, Anchor
from veilface.authority.audit import AuditTrail, Event
from veilface.authority.schema import changes, schema
from veilface.core.policy import Policy
from veilface.core.settings import Settings
from veilface.core.tickets import (
    EMPTY_GALLERY,
    NO_PLACES,
    PLACES,
    Change,
    Places,
    Version,
    random_id,
)
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey

LOCAL_EDGE = "local"


class Ledger:
    def __init__(self, database: Database, key: SealingKey, anchor: Anchor) -> None:
        self.database = database
        self.edge = LOCAL_EDGE
        self.trail = AuditTrail(key.derive("audit"), anchor, self.edge)
        self._lookup_key = key.derive("names")
        self._naming_key = key.derive("naming")
        self._key = key
        self._settings_as_of: Version | None = None
        with database.transaction():
            self.version()

    @classmethod
    def create(
        cls, path: Path, key: SealingKey, anchor: Anchor, settings: Settings, gallery_id: str
    ) -> Self:
        database = Database.create(
            path,
            schema,
            gallery=gallery_id.encode(),
            settings=key.seal(settings.encode(), _context(EMPTY_GALLERY)),
            version=EMPTY_GALLERY.encode(),
            permissions=b"",
        )
        anchor.write(START)
        ledger = cls(database, key, anchor)
        ledger.record(Event("init"), durable=True)
        return ledger

    def lookup(self, name: str) -> bytes:
        return hmac.digest(self._lookup_key, name.encode(), "sha256")

    def vouch(self, person: str, name: bytes) -> bytes:
        """Ties a name to an id, so that the trail cannot be made to show another."""
        return hmac.digest(self._naming_key, f"{person} ".encode() + name, "sha256")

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
        """The gallery's version, within a transaction. It also brings `settings` up to date."""
        version = Version.decode(self.database.fact("version"))
        if version != self._settings_as_of:
            sealed = self.database.fact("settings")
            opened = self._key.unseal(sealed, _context(version), "the gallery's settings")
            self.settings, self._settings_as_of = Settings.decode(opened), version
        return version

    def next_change(self, added: Places = NO_PLACES, erased: Places = NO_PLACES) -> Change:
        before = self.version()
        return Change(before, Version(before.number + 1, random_id()), added, erased)

    def set_policy(self, policy: Policy) -> None:
        """It is a step in the history, so that every process notices."""
        with self.audited(durable=True) as (connection, events):
            self.advance(connection, self.next_change(), policy)
            told = f"verify {policy.verify:.3f}, identify {policy.identify:.3f}"
            events.append(Event("policy", told))

    def advance(
        self, connection: sa.Connection, change: Change, policy: Policy | None = None
    ) -> None:
        settings = replace(self.settings, policy=policy or self.settings.policy).encode()
        sealed = self._key.seal(settings, _context(change.after))
        self.database.set_fact("settings", sealed)
        row = {
            "number": change.after.number,
            "before": change.before.encode(),
            "after": change.after.encode(),
            "added": change.added.tobytes(),
            "erased": change.erased.tobytes(),
        }
        connection.execute(changes.insert(), row)
        self.database.set_fact("version", change.after.encode())

    def has_passed(self, version: Version) -> bool:
        """Whether the gallery was once at this version."""
        step = sa.select(changes.c.before).where(changes.c.number == version.number + 1)
        with self.database.transaction() as connection:
            return bool(connection.scalar(step) == version.encode())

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


def _context(version: Version) -> bytes:
    """Settings are sealed with the version, so that editing the folder cannot lower a threshold."""
    return b"settings" + version.encode()
