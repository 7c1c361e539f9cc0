"""Invitations to enrol oneself, and the consent that each one ends in."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from veilface.core.errors import AlreadyEnrolledError
from veilface.service.web.store.tables import (
    Store,
    consents,
    invitations,
    moment,
    new_id,
    new_secret,
)

_TAKEN_SECONDS = 120  # In case its process dies.


@dataclass(frozen=True, slots=True)
class Invitation:
    id: str
    name: str
    allow: tuple[str, ...]
    personal_key: bool
    expires: datetime


@dataclass(frozen=True, slots=True)
class Consent:
    person_id: str
    given: datetime
    wording: str


class Invitations:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self, name: str, allow: tuple[str, ...], days: int, maker: str | None, *, personal_key: bool
    ) -> tuple[Invitation, str]:
        """Return it with its secret. It replaces an earlier one that this maker could cancel."""
        row, secret, about = new_id(), new_secret(), self._store.about(name)
        insert = invitations.insert().values(
            id=row,
            digest=self._store.digest(secret),
            sealed=self._store.seal(name, row),
            about=about,
            maker=maker,
            allow=allow,
            personal_key=personal_key,
            expires=time.time() + days * 86400,
        )
        with self._store.transaction(durable=True) as connection:
            earlier = invitations.c.about == about
            replaceable = _of(maker) | (invitations.c.expires <= time.time())
            connection.execute(sa.delete(invitations).where(earlier, replaceable))
            if connection.scalar(sa.select(invitations.c.id).where(earlier)):
                raise AlreadyEnrolledError(f"another key has invited {name}")
            return self._open(connection.execute(insert.returning(invitations)).one()), secret

    def find(self, secret: str) -> Invitation | None:
        return next(iter(self.pending(invitations.c.digest == self._store.digest(secret))), None)

    def pending(self, *conditions: sa.ColumnElement[bool]) -> list[Invitation]:
        live = sa.select(invitations).where(invitations.c.expires > time.time(), *conditions)
        with self._store.transaction() as connection:
            rows = connection.execute(live.order_by(invitations.c.expires)).all()
        return [self._open(row) for row in rows]

    def made_by(self, maker: str | None) -> list[Invitation]:
        return self.pending(_of(maker))

    def remove(self, invitation_id: str, maker: str | None = None) -> bool:
        with self._store.transaction(durable=True) as connection:
            return _remove(connection, invitation_id, maker)

    def remove_for(self, name: str) -> None:
        for invitation in self.pending(invitations.c.about == self._store.about(name)):
            self.remove(invitation.id)

    @contextmanager
    def taken(self, invitation: Invitation) -> Iterator[bool]:
        """Yield whether it was free. One enrolment at a time, or a link could test many faces."""
        this, now = sa.update(invitations).where(invitations.c.id == invitation.id), time.time()
        with self._store.transaction() as connection:
            take = this.where(invitations.c.taken < now - _TAKEN_SECONDS).values(taken=now)
            free = connection.execute(take).rowcount > 0
        try:
            yield free
        finally:
            if free:
                with self._store.transaction() as connection:
                    connection.execute(this.values(taken=0))

    def conclude(self, invitation: Invitation, person_id: str, wording: str) -> str | None:
        """Swap it for a consent. Return the secret that withdraws that, unless it was cancelled."""
        secret = new_secret()
        insert = consents.insert().values(
            person=person_id, digest=self._store.digest(secret), given=time.time(), wording=wording
        )
        with self._store.transaction(durable=True) as connection:
            if not _remove(connection, invitation.id):
                return None
            connection.execute(insert)
        return secret

    def consent(self, secret: str) -> Consent | None:
        return next(iter(self.consents(consents.c.digest == self._store.digest(secret))), None)

    def consent_of(self, person_id: str) -> Consent | None:
        return next(iter(self.consents(consents.c.person == person_id)), None)

    def consents(self, *conditions: sa.ColumnElement[bool]) -> list[Consent]:
        with self._store.transaction() as connection:
            rows = connection.execute(sa.select(consents).where(*conditions)).all()
        return [Consent(row.person, moment(row.given), row.wording) for row in rows]

    def remove_consent(self, person_id: str) -> None:
        with self._store.transaction(durable=True) as connection:
            connection.execute(sa.delete(consents).where(consents.c.person == person_id))

    def sweep(self) -> None:
        with self._store.transaction() as connection:
            connection.execute(sa.delete(invitations).where(invitations.c.expires <= time.time()))

    def _open(self, row: Any) -> Invitation:
        name = self._store.unseal(row.sealed, row.id)
        return Invitation(row.id, name, tuple(row.allow), row.personal_key, moment(row.expires))


def _of(maker: str | None) -> sa.ColumnElement[bool]:
    """An admin, who is no maker, has the say over all of them."""
    return sa.true() if maker is None else invitations.c.maker == maker


def _remove(connection: sa.Connection, invitation_id: str, maker: str | None = None) -> bool:
    gone = sa.delete(invitations).where(invitations.c.id == invitation_id, _of(maker))
    return connection.execute(gone).rowcount > 0
