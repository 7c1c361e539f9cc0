"""The authority's store. Whatever changes in it is audited in the same transaction."""

import hmac
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

import numpy as np
import sqlalchemy as sa

from veilface.authority import register
from veilface.authority.anchor import START, Anchor
from veilface.authority.audit import AuditTrail, Event
from veilface.authority.limits import Caller
from veilface.authority.schema import changes, schema
from veilface.core.errors import InvalidInputError, OvertakenError, StorageError
from veilface.core.policy import Policy
from veilface.core.records import Person
from veilface.core.settings import Settings
from veilface.core.tickets import (
    EMPTY_GALLERY,
    NO_PLACES,
    PLACES,
    Change,
    Places,
    Slots,
    Version,
    random_id,
    without,
)
from veilface.storage.database import Database
from veilface.storage.engines import Place
from veilface.storage.sealing import SealingKey

_CACHED_RESOURCES = 64


class Ledger:
    def __init__(self, database: Database, key: SealingKey, anchor: Anchor) -> None:
        self.database = database
        self.trail = AuditTrail(key.derive("audit"), anchor)
        self._lookup_key = key.derive("names")
        self._naming_key = key.derive("naming")
        self._version_key = key.derive("versions")
        self._key = key
        self.signed_policy: Policy | None = None  # In a cluster, the operator's.
        self._settings_as_of: Version | None = None
        self._allowed: dict[str, Slots] = {}
        self._allowed_as_of: object = None
        with database.transaction():
            self.version()

    @classmethod
    def create(
        cls, place: Place, key: SealingKey, anchor: Anchor, settings: Settings, **facts: bytes
    ) -> Self:
        database = Database.create(
            place,
            schema,
            settings=key.seal(settings.encode(), _context(EMPTY_GALLERY)),
            version=EMPTY_GALLERY.encode(),
            permissions=b"",
            **facts,
        )
        anchor.write(START)
        ledger = cls(database, key, anchor)
        ledger.record(Caller().edge, Event("init"), durable=True)
        return ledger

    @property
    def policy(self) -> Policy:
        """As of the latest call of `version`."""
        return self.signed_policy or self.settings.policy

    def lookup(self, name: str) -> bytes:
        return hmac.digest(self._lookup_key, name.encode(), "sha256")

    def vouch(self, person: str, name: bytes) -> bytes:
        """Ties a name to an id, so that the trail cannot be made to show another."""
        return hmac.digest(self._naming_key, f"{person} ".encode() + name, "sha256")

    def seal_permissions(self, person: Person) -> bytes:
        """The edge paper's permission vector, which opens only as this person's."""
        return self._key.seal(json.dumps(person.allow).encode(), f"allow {person.id}".encode())

    def open_permissions(self, person: str, sealed: bytes) -> tuple[str, ...]:
        try:
            return tuple(json.loads(self._key.unseal(sealed, f"allow {person}".encode(), "")))
        except StorageError:
            raise InvalidInputError("this gallery released no such permission vector") from None

    @contextmanager
    def audited(self, edge: str, *, durable: bool) -> Iterator[tuple[sa.Connection, list[Event]]]:
        """A transaction, and a list for the events that describe it."""
        events: list[Event] = []
        with self.database.turn:
            with self.database.transaction(durable=durable) as connection:
                yield connection, events
                now = time.time_ns() // 10**6
                end = self.trail.append(connection, ((now, event, edge) for event in events))
            self.trail.anchor.write(end)

    def record(self, edge: str, event: Event, *, durable: bool = False) -> None:
        with self.audited(edge, durable=durable) as (_, events):
            events.append(event)

    def version(self) -> Version:
        """The gallery's version, within a transaction. It also brings `settings` up to date."""
        version = Version.decode(self.database.fact("version"))
        if version != self._settings_as_of:
            sealed = self.database.fact("settings")
            opened = self._key.unseal(sealed, _context(version), "the gallery's settings")
            self.settings, self._settings_as_of = Settings.decode(opened), version
        return version

    def require(self, version: Version) -> None:
        """Another process of the authority may have moved on."""
        if self.version() != version:
            raise OvertakenError("the gallery changed meanwhile; try again")

    def allowed_at(self, connection: sa.Connection, resource: str) -> Slots:
        """As of the latest call of `version`."""
        as_of = (self._settings_as_of, self.database.fact("permissions"))
        if as_of != self._allowed_as_of or len(self._allowed) > _CACHED_RESOURCES:
            self._allowed, self._allowed_as_of = {}, as_of
        if resource not in self._allowed:
            self._allowed[resource] = register.slots_allowed(connection, resource)
        return self._allowed[resource]

    def next_change(self, added: Places = NO_PLACES, erased: Places = NO_PLACES) -> Change:
        before = self.version()
        return Change(before, self._stamped(before.number + 1, random_id()), added, erased)

    def has_forgotten(self, version: Version) -> bool:
        """Whether this authority made that version and does not know it: it was put back."""
        made = hmac.compare_digest(version.id, self._stamped(version.number, version.id).id)
        with self.database.transaction() as connection:
            return made and version != self.version() and not self._has_passed(connection, version)

    def _stamped(self, number: int, random: bytes) -> Version:
        """Half of the id is random, and half a MAC."""
        stamp = hmac.digest(self._version_key, b"%d " % number + random[:8], "sha256")
        return Version(number, random[:8] + stamp[:8])

    def set_policy(self, edge: str, policy: Policy) -> None:
        """It is a step in the history, so that every process notices."""
        with self.audited(edge, durable=True) as (connection, events):
            self.advance(connection, self.next_change(), policy)
            events.append(policy_event(policy))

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

    def news(self, since: Version) -> Change:
        """All that has happened since, as one change. For a version never seen here, all of it."""
        with self.database.transaction() as connection:
            now = self.version()
            if since != now and not self._has_passed(connection, since):
                since = EMPTY_GALLERY
            later = sa.select(changes.c.added, changes.c.erased).order_by(changes.c.number)
            steps = connection.execute(later.where(changes.c.number > since.number)).all()
        added = np.frombuffer(b"".join(step.added for step in steps), PLACES)
        erased = np.frombuffer(b"".join(step.erased for step in steps), PLACES)
        return Change(since, now, without(added, erased), erased)

    def has_passed(self, version: Version) -> bool:
        """Whether the gallery was once at this version."""
        with self.database.transaction() as connection:
            return self._has_passed(connection, version)

    def _has_passed(self, connection: sa.Connection, version: Version) -> bool:
        step = sa.select(changes.c.before).where(changes.c.number == version.number + 1)
        return bool(connection.scalar(step) == version.encode())


def policy_event(policy: Policy) -> Event:
    return Event("policy", f"verify {policy.verify:.3f}, identify {policy.identify:.3f}")


def _context(version: Version) -> bytes:
    """Settings are sealed with the version, so that editing the folder cannot lower a threshold."""
    return b"settings" + version.encode()
