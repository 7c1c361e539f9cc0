"""Grants: short-lived, single-use JWTs that say who may enter where."""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import jwt
import sqlalchemy as sa
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from jwt.algorithms import ECAlgorithm

from veilface.core.errors import InvalidInputError, VeilfaceError
from veilface.core.names import clean_optional

if TYPE_CHECKING:
    from veilface.gallery import Gallery

ISSUER, ALGORITHM = "veilface", "ES256"
SECONDS, MAX_SECONDS = 15, 300
MAX_TOKEN_LENGTH = 16_000

_schema = sa.MetaData()
_keys = sa.Table(
    "signing_keys",
    _schema,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Column("retired", sa.Float),
)
_spent = sa.Table(
    "spent",
    _schema,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("expires", sa.Integer, nullable=False, index=True),
)
_CURRENT = _keys.select().where(_keys.c.retired.is_(None))


class GrantRefusedError(VeilfaceError):
    """The grant is forged, expired, spent, withdrawn or meant for somewhere else."""


@dataclass(frozen=True, slots=True)
class Grant:
    token: str = field(repr=False)
    id: str
    person: str
    person_id: str
    resource: str | None
    factors: tuple[str, ...]  # "face"; "liveness" or "attended"; perhaps "key".
    station: str
    expires: int  # Unix time.


class Grants:
    """Threads may share one, and processes a gallery."""

    def __init__(self, gallery: "Gallery", seconds: int = SECONDS) -> None:
        if not 3 <= seconds <= MAX_SECONDS:
            raise InvalidInputError(f"a grant lasts from 3 to {MAX_SECONDS} seconds")
        self._gallery, self._seconds = gallery, seconds
        self._store = gallery.companion("grants", _schema)
        self._unsealed = lru_cache(maxsize=8)(self._unseal)
        with self._store.database.transaction(durable=True) as connection:
            if connection.execute(_CURRENT).first() is None:
                self._add_key(connection)

    def issue(
        self,
        person: str,
        person_id: str,
        resource: str | None,
        factors: Sequence[str],
        station: str,
    ) -> Grant:
        """Only `SignIn` knows when one has been earned."""
        with self._store.database.transaction() as connection:
            key = connection.execute(_CURRENT).one()
        now = int(time.time())
        claims = {
            "iss": ISSUER,
            "jti": secrets.token_urlsafe(16),
            "sub": person_id,
            "name": person,
            "factors": list(factors),
            "station": station,
            "iat": now,
            "exp": now + self._seconds,
        } | ({} if resource is None else {"aud": resource})
        token = jwt.encode(claims, self._unsealed(key.id, key.sealed), ALGORITHM, {"kid": key.id})
        self._gallery.at(station).note("grant", name=person, resource=resource)
        return _grant(token, claims)

    def redeem(self, token: str, resource: str | None, *, station: str | None = None) -> Grant:
        """Spend a grant for `resource`, or raise `GrantRefusedError`. Either is audited."""
        resource = clean_optional(resource, "resource")
        gallery = self._gallery.at(station) if station else self._gallery
        try:
            grant = self._checked(token, resource)
            self._spend(grant)
        except GrantRefusedError:
            gallery.note("redeem", "refused", resource=resource)
            raise
        gallery.note("redeem", name=grant.person, resource=resource)
        return grant

    def jwks(self) -> dict[str, list[dict[str, Any]]]:
        """The public keys that a grant still in date may be signed with, as RFC 7517 has them."""
        return {
            "keys": [
                ECAlgorithm.to_jwk(key, as_dict=True) | {"kid": id_, "alg": ALGORITHM, "use": "sig"}
                for id_, key in self._public_keys().items()
            ]
        }

    def rotate(self, *, revoke: bool = False) -> str:
        """Sign with a new key, and return its id. `revoke` voids what the old ones signed."""
        with self._store.database.transaction(durable=True) as connection:
            if revoke:
                connection.execute(_keys.delete())
            connection.execute(
                _keys.update().where(_keys.c.retired.is_(None)).values(retired=time.time())
            )
            id_ = self._add_key(connection)
        self._gallery.note("rotate")
        return id_

    def _checked(self, token: str, resource: str | None) -> Grant:
        try:
            if len(token) > MAX_TOKEN_LENGTH or not token.isascii():
                raise jwt.DecodeError
            key = self._public_keys()[jwt.get_unverified_header(token)["kid"]]
            claims = jwt.decode(token, key, [ALGORITHM], {"verify_aud": False}, issuer=ISSUER)
        except jwt.ExpiredSignatureError:
            raise GrantRefusedError("the grant has expired; sign in again") from None
        except (jwt.InvalidTokenError, KeyError):
            raise GrantRefusedError("this is not a grant of this gallery's current keys") from None
        grant = _grant(token, claims)
        if grant.resource != resource:
            raise GrantRefusedError("the grant is for another resource")
        person = self._gallery.person(grant.person)
        if not person or person.id != grant.person_id or resource not in (None, *person.allow):
            raise GrantRefusedError("the grant's person has since been erased or denied")
        return grant

    def _spend(self, grant: Grant) -> None:
        with self._store.database.transaction(durable=True) as connection:
            # Kept well past their end, in case the clock is set back.
            connection.execute(_spent.delete().where(_spent.c.expires < time.time() - 3600))
            if connection.scalar(sa.select(_spent.c.id).where(_spent.c.id == grant.id)):
                raise GrantRefusedError("the grant was used already; sign in again")
            connection.execute(_spent.insert(), {"id": grant.id, "expires": grant.expires})

    def _public_keys(self) -> dict[str, ec.EllipticCurvePublicKey]:
        with self._store.database.transaction() as connection:
            connection.execute(_keys.delete().where(_keys.c.retired < time.time() - MAX_SECONDS))
            rows = connection.execute(_keys.select()).all()
        return {row.id: self._unsealed(row.id, row.sealed).public_key() for row in rows}

    def _add_key(self, connection: sa.Connection) -> str:
        id_ = secrets.token_hex(8)
        private = ec.generate_private_key(ec.SECP256R1()).private_bytes(
            serialization.Encoding.DER,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        sealed = self._store.key.seal(private, id_.encode())
        connection.execute(_keys.insert(), {"id": id_, "sealed": sealed})
        return id_

    def _unseal(self, id_: str, sealed: bytes) -> ec.EllipticCurvePrivateKey:
        private = self._store.key.unseal(sealed, id_.encode(), "the keys that sign grants")
        key = serialization.load_der_private_key(private, None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        return key


def _grant(token: str, claims: dict[str, Any]) -> Grant:
    return Grant(
        token,
        claims["jti"],
        claims["name"],
        claims["sub"],
        claims.get("aud"),
        tuple(claims["factors"]),
        claims["station"],
        claims["exp"],
    )
