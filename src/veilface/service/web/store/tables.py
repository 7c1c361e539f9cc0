"""The service's tables. Times are seconds since 1970, and secrets are kept only as digests."""

import hmac
import secrets
from contextlib import AbstractContextManager
from datetime import UTC, datetime

import sqlalchemy as sa
from sqlalchemy import JSON, Boolean, Column, Float, Integer, LargeBinary, String, Table

from veilface.gallery import Gallery

_schema = sa.MetaData()
keys = Table(
    "keys",
    _schema,
    Column("id", String, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("name", String, nullable=False),
    Column("role", String, nullable=False),
    Column("resources", JSON, nullable=False),
    Column("attended", Boolean, nullable=False, default=False),
    Column("created", Float, nullable=False),
    Column("expires", Float, index=True),
    Column("unclaimed", Boolean, nullable=False, default=False),
    Column("parent", String),
    Column("about", LargeBinary),
    Column("sealed", LargeBinary),
)
invitations = Table(
    "invitations",
    _schema,
    Column("id", String, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("about", LargeBinary, nullable=False, unique=True),
    Column("maker", String),  # The id of the enrol key that made it, unless an admin did.
    Column("taken", Float, nullable=False, default=0),  # When an enrolment by it last began.
    Column("allow", JSON, nullable=False),
    Column("personal_key", Boolean, nullable=False),
    Column("expires", Float, nullable=False),
)
consents = Table(
    "consents",
    _schema,
    Column("person", String, primary_key=True),
    Column("digest", LargeBinary, nullable=False, unique=True),
    Column("given", Float, nullable=False),
    Column("wording", String, nullable=False),
)
subjects = Table(
    "subjects",
    _schema,
    Column("id", String, primary_key=True),
    Column("owner", String, nullable=False, index=True),
    Column("person", String, unique=True),
    Column("about", LargeBinary),
    Column("sealed", LargeBinary),
)
preferences = Table(
    "preferences",
    _schema,
    Column("name", String, primary_key=True),
    Column("value", JSON),
)
tallies = Table(
    "tallies",
    _schema,
    Column("hour", Integer, primary_key=True),
    Column("route", String, primary_key=True),
    Column("status", Integer, primary_key=True),
    Column("reason", String, primary_key=True),
    Column("bucket", Integer, primary_key=True),
    Column("requests", Integer, nullable=False),
    Column("seconds", Float, nullable=False),
)


class Store:
    """Threads and processes share it."""

    def __init__(self, gallery: Gallery) -> None:
        companion = gallery.companion("web", _schema)
        self._database, self._key = companion.database, companion.key
        self.about = companion.about
        self._digests = self._key.derive("digests")

    def transaction(self, *, durable: bool = False) -> AbstractContextManager[sa.Connection]:
        return self._database.transaction(durable=durable)

    def digest(self, secret: str) -> bytes:
        """Secrets are long and random, so a quick hash is enough."""
        return hmac.digest(self._digests, secret.encode(errors="replace"), "sha256")

    def seal(self, text: str, row: str) -> bytes:
        return self._key.seal(text.encode(), row.encode())

    def unseal(self, sealed: bytes, row: str) -> str:
        return self._key.unseal(sealed, row.encode(), "the service's records").decode()


def new_id() -> str:
    return secrets.token_hex(6)


def new_secret() -> str:
    return f"vf_{secrets.token_urlsafe(32)}"


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
