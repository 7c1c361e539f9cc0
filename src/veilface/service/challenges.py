"""Challenges under way, which any process may take up for their next frame.

The store holds little but a counter and a salt for each. The rest, with the face, travels sealed
in a token. That opens only at the current count, and not at all once the salt is gone.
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
from veilface.core.policy import Policy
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
    holder: str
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
    def taken_up(self, station: str, token: str, now: float, holder: str = "") -> Iterator[Attempt]:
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
            if attempt.holder != holder:
                raise SpentChallengeError
            yield attempt
            challenge = attempt.challenge
            if challenge.passed or challenge.failure:
                connection.execute(_open.delete().where(this))
            else:
                on = {"frames": row.frames + 1, "expires": now + _IDLE_SECONDS}
                connection.execute(_open.update().where(this), on)
                self._seal(attempt, id_, row.salt, row.frames + 1)

    def wait(self, claim: Claim, policy: Policy, now: float, *, guess: bool = False) -> float:
        """Seconds until this claim may try again. If none, a `guess` is counted as a failure."""
        lookup = self._lookup(claim)
        with self._store.database.transaction() as connection:
            connection.execute(_open.delete().where(_open.c.expires < now))
            connection.execute(_streaks.delete().where(_streaks.c.latest < now - _STREAK_SECONDS))
            found = connection.execute(_streaks.select().where(_streaks.c.lookup == lookup)).first()
            locked = found and found.failures >= policy.free_failures
            if found and locked and (wait := policy.retry_seconds - abs(now - found.latest)) > 0:
                return float(wait)
            if guess:
                row = {"lookup": lookup, "failures": found.failures + 1 if found else 1}
                connection.execute(
                    _streaks.insert().prefix_with("OR REPLACE"), row | {"latest": now}
                )
        return 0

    def take_back(self, claim: Claim) -> None:
        """The guess was no failure."""
        shorter = _streaks.update().values(failures=_streaks.c.failures - 1)
        with self._store.database.transaction() as connection:
            this = (_streaks.c.lookup == self._lookup(claim)) & (_streaks.c.failures > 0)
            connection.execute(shorter.where(this))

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
