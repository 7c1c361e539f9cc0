"""Challenges under way, which any process may take up for their next frame.

The store holds little but a counter and a salt for each. The rest, with the face's vector, travels
sealed in a token. That opens only at the current count, and not at all once the salt is gone.
"""

import base64
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec
import sqlalchemy as sa

from veilface.core.errors import InvalidInputError, StorageError
from veilface.core.keys import Key
from veilface.core.names import clean_name
from veilface.storage.sealing import SealingKey
from veilface.vision.liveness import FIRST_LIMIT, Challenge

if TYPE_CHECKING:
    from veilface.gallery import Gallery

MAX_TOKEN_LENGTH = 16_000
_ID_BYTES = 16
_IDLE_SECONDS = FIRST_LIMIT  # No step waits longer for a frame.
_STREAK_SECONDS = 3600  # After this long without a failure, a streak is forgotten.

_schema = sa.MetaData()
_open = sa.Table(
    "challenges",
    _schema,
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("salt", sa.LargeBinary, nullable=False),
    sa.Column("frames", sa.Integer, nullable=False),
    sa.Column("expires", sa.Float, nullable=False, index=True),
    sa.Column("streak", sa.LargeBinary),  # The one that it would lengthen, if dropped now.
)
_streaks = sa.Table(
    "streaks",
    _schema,
    sa.Column("lookup", sa.LargeBinary, primary_key=True),
    sa.Column("failures", sa.Integer, nullable=False),
    sa.Column("latest", sa.Float, nullable=False),
)


class SpentChallengeError(InvalidInputError):
    """The token is not the latest of a challenge that is under way at this station."""

    def __init__(self) -> None:
        super().__init__("this challenge is over, or its token was used already; start a new one")


class Claim(msgspec.Struct, array_like=True, frozen=True):
    """What an attempt asks for."""

    station: str
    resource: str | None
    name: str | None
    key: Key | None


class Attempt(msgspec.Struct, array_like=True):
    claim: Claim
    challenge: Challenge
    token: str = ""


class Challenges:
    def __init__(self, gallery: "Gallery") -> None:
        self._store = gallery.companion("challenges", _schema)

    def open(self, attempt: Attempt, now: float) -> None:
        """Give the attempt its first token."""
        row = {"id": os.urandom(_ID_BYTES), "salt": os.urandom(32)}
        with self._store.database.transaction() as connection:
            connection.execute(_open.insert(), row | {"frames": 0, "expires": now + _IDLE_SECONDS})
        self._seal(attempt, row["id"], row["salt"], 0)

    @contextmanager
    def taken_up(self, station: str, token: str, now: float) -> Iterator[Attempt]:
        """Spend the token. Afterwards the attempt has its next one, unless its challenge ended."""
        station, (id_, sealed) = clean_name(station, "station"), _split(token)
        this = _open.c.id == id_
        with self._store.database.transaction() as connection:
            row = connection.execute(_open.select().where(this)).first()
            if row is None:
                raise SpentChallengeError
            try:
                plain = self._key(row.salt).unseal(sealed, _context(station, row.frames), "tokens")
            except StorageError:
                raise SpentChallengeError from None
            attempt = msgspec.msgpack.decode(plain, type=Attempt)
            yield attempt
            challenge = attempt.challenge
            # Once a turn has been revealed, to fail is to have guessed at the order.
            streak = self._lookup(attempt.claim) if challenge.done else None
            if challenge.failure:
                _count_failure(connection, streak, now)
            if challenge.passed or challenge.failure:
                connection.execute(_open.delete().where(this))
            else:
                on = {"frames": row.frames + 1, "expires": now + _IDLE_SECONDS, "streak": streak}
                connection.execute(_open.update().where(this), on)
                self._seal(attempt, id_, row.salt, row.frames + 1)

    def streak(self, claim: Claim, now: float) -> tuple[int, float]:
        """How many of this claim's challenges have failed in a row, and how long ago the last.

        First it clears away the challenges that were dropped halfway, which count as failures.
        """
        with self._store.database.transaction() as connection:
            dropped = _open.delete().where(_open.c.expires < now)
            for row in connection.execute(dropped.returning(_open)).all():
                _count_failure(connection, row.streak, row.expires)
            connection.execute(_streaks.delete().where(_streaks.c.latest < now - _STREAK_SECONDS))
            this = _streaks.c.lookup == self._lookup(claim)
            found = connection.execute(_streaks.select().where(this)).first()
        return (found.failures, abs(now - found.latest)) if found else (0, 0)

    def end_streak(self, claim: Claim) -> None:
        with self._store.database.transaction() as connection:
            connection.execute(_streaks.delete().where(_streaks.c.lookup == self._lookup(claim)))

    def _lookup(self, claim: Claim) -> bytes:
        return self._store.key.derive(f"streak\0{claim.station}\0{claim.name or ''}")

    def _key(self, salt: bytes) -> SealingKey:
        return SealingKey(self._store.key.derive(f"token\0{salt.hex()}"))

    def _seal(self, attempt: Attempt, id_: bytes, salt: bytes, frames: int) -> None:
        plain = msgspec.msgpack.encode(attempt)
        sealed = self._key(salt).seal(plain, _context(attempt.claim.station, frames))
        attempt.token = base64.urlsafe_b64encode(id_ + sealed).decode()


def _count_failure(connection: sa.Connection, lookup: bytes | None, now: float) -> None:
    if lookup is None:
        return
    longer = _streaks.update().values(failures=_streaks.c.failures + 1, latest=now)
    if not connection.execute(longer.where(_streaks.c.lookup == lookup)).rowcount:
        connection.execute(_streaks.insert(), {"lookup": lookup, "failures": 1, "latest": now})


def _context(station: str, frames: int) -> bytes:
    return f"{frames}\0{station}".encode()


def _split(token: str) -> tuple[bytes, bytes]:
    if len(token) > MAX_TOKEN_LENGTH:
        raise SpentChallengeError
    try:
        data = base64.urlsafe_b64decode(token)
    except ValueError:
        raise SpentChallengeError from None
    return data[:_ID_BYTES], data[_ID_BYTES:]
