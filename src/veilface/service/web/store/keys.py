"""API keys, and the one-time links that hand a key to a browser."""

import json
import time
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import sqlalchemy as sa

from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name, clean_resources
from veilface.gallery import Gallery
from veilface.service.web.store.tables import Store, invitations, keys, moment, new_id, new_secret

LINK_SECONDS = 3600
CONSOLE_SECONDS = 12 * 3600
VISIT_SECONDS = 300
_LIVE = keys.c.expires.is_(None) | (keys.c.expires > sa.bindparam("now"))
_BY_DIGEST = sa.select(keys).where(keys.c.digest == sa.bindparam("digest"), _LIVE)


class Role(StrEnum):
    ADMIN = "admin"
    ENROL = "enrol"
    AUTHENTICATE = "authenticate"
    MONITOR = "monitor"
    COMPREFACE = "compreface"
    VISITOR = "visitor"  # A browser that an application has sent to take the challenge.


@dataclass(frozen=True, slots=True)
class ApiKey:
    id: str
    name: str  # Of its station: the audit trail and the limits go by this.
    role: Role
    resources: tuple[str, ...]  # The only ones that it may ask about; if none, any.
    attended: bool  # Somebody watches its camera, so a still photo earns a grant.
    created: datetime
    expires: datetime | None
    unclaimed: bool  # Its link has not been opened yet.


class Issued(NamedTuple):
    key: ApiKey
    secret: str

    def link(self, address: str) -> str:
        """The secret follows a `#`, which no browser sends to a server or a proxy."""
        page = "admin" if self.key.role is Role.ADMIN else "kiosk"
        return f"{address}/{page}#{'link' if self.key.unclaimed else 'visit'}={self.secret}"


class Visit(NamedTuple):
    return_to: str
    name: str | None

    def returning(self, grant: str) -> str:
        url = urlsplit(self.return_to)
        return url._replace(query=f"{url.query}&grant={grant}".lstrip("&")).geturl()


class Keys:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self,
        by: Gallery,
        name: str,
        role: Role,
        resources: Iterable[str] = (),
        *,
        attended: bool = False,
        link: bool = False,
    ) -> Issued:
        """With `link`, the secret is good only for one `claim`."""
        name, resources = clean_name(name, "key's name"), clean_resources(resources)
        if role is Role.VISITOR:
            raise InvalidInputError("a visitor's key comes from POST /v1/sign-ins")
        if resources and role not in (Role.ENROL, Role.AUTHENTICATE):
            raise InvalidInputError("only an enrol or authenticate key can be tied to resources")
        if attended and role is not Role.AUTHENTICATE:
            raise InvalidInputError("only an authenticate key can be attended")
        if link and role not in (Role.ADMIN, Role.AUTHENTICATE):
            raise InvalidInputError("only an admin or authenticate key can be opened by a link")
        by.note("key", "linked" if link else "made", resource=name)
        seconds = LINK_SECONDS if link else None
        return self._insert(
            role,
            seconds,
            id=new_id(),
            name=name,
            resources=resources,
            attended=attended,
            unclaimed=link,
        )

    def add_visitor(self, parent: ApiKey, resource: str, visit: Visit) -> Issued:
        """It shares its parent's name, and so its limits, and is revoked with it."""
        row = new_id()
        return self._insert(
            Role.VISITOR,
            VISIT_SECONDS,
            id=row,
            name=parent.name,
            resources=[resource],
            parent=parent.id,
            about=visit.name and self._store.about(visit.name),
            sealed=self._store.seal(json.dumps(visit), row),
        )

    def visit(self, key: ApiKey) -> Visit | None:
        """What an application asked of its visitor. Other keys have none."""
        with self._store.transaction() as connection:
            sealed = connection.scalar(sa.select(keys.c.sealed).where(keys.c.id == key.id))
        return Visit(*json.loads(self._store.unseal(sealed, key.id))) if sealed else None

    def find(self, secret: str) -> ApiKey | None:
        with self._store.transaction() as connection:
            row = connection.execute(_BY_DIGEST, self._lookup(secret)).first()
        return _key(row) if row and not row.unclaimed else None

    def claim(self, link: str) -> Issued | None:
        """Swap a link's secret for the key's own. A console's key then lasts a working day."""
        secret = new_secret()
        with self._store.transaction(durable=True) as connection:
            row = connection.execute(_BY_DIGEST, self._lookup(link)).first()
            if not (row and row.unclaimed):
                return None
            expires = time.time() + CONSOLE_SECONDS if row.role == Role.ADMIN else None
            change = sa.update(keys).where(keys.c.id == row.id, keys.c.unclaimed).returning(keys)
            change = change.values(digest=self._store.digest(secret), expires=expires)
            claimed = connection.execute(change.values(unclaimed=False)).first()
        return Issued(_key(claimed), secret) if claimed else None

    def all(self) -> list[ApiKey]:
        listed = sa.select(keys).where(_LIVE, keys.c.parent.is_(None)).order_by(keys.c.created)
        with self._store.transaction() as connection:
            return [_key(row) for row in connection.execute(listed, {"now": time.time()})]

    def revoke(self, by: Gallery, key_id: str) -> ApiKey | None:
        key = self.remove(key_id)
        if key:
            by.note("key", "revoked", resource=key.name)
        return key

    def remove(self, key_id: str) -> ApiKey | None:
        with self._store.transaction(durable=True) as connection:
            connection.execute(sa.delete(keys).where(keys.c.parent == key_id))
            connection.execute(sa.delete(invitations).where(invitations.c.maker == key_id))
            gone = sa.delete(keys).where(keys.c.id == key_id).returning(keys)
            row = connection.execute(gone).first()
        return _key(row) if row else None

    def sweep(self) -> None:
        with self._store.transaction() as connection:
            connection.execute(sa.delete(keys).where(keys.c.expires <= time.time()))

    def _lookup(self, secret: str) -> dict[str, object]:
        return {"digest": self._store.digest(secret), "now": time.time()}

    def _insert(self, role: Role, seconds: int | None, **columns: Any) -> Issued:
        secret = str(uuid.uuid4()) if role is Role.COMPREFACE else new_secret()
        now = time.time()
        insert = keys.insert().values(role=role, digest=self._store.digest(secret), **columns)
        insert = insert.values(created=now, expires=seconds and now + seconds)
        with self._store.transaction(durable=role is not Role.VISITOR) as connection:
            return Issued(_key(connection.execute(insert.returning(keys)).one()), secret)


def _key(row: Any) -> ApiKey:
    return ApiKey(
        row.id,
        row.name,
        Role(row.role),
        tuple(row.resources),
        row.attended,
        moment(row.created),
        row.expires and moment(row.expires),
        row.unclaimed,
    )
