"""Slowing down, then locking, a name whose `verify` keeps failing at one edge."""

import math
import time
from collections.abc import Sequence

import sqlalchemy as sa

from veilface.authority.schema import failures
from veilface.core.policy import Policy

_BY_NAME = failures.c.lookup == sa.bindparam("name")
_AT_EDGE = _BY_NAME & (failures.c.edge == sa.bindparam("at"))
_READ = sa.select(failures.c.in_a_row, failures.c.latest).where(_AT_EDGE)
_COUNT = sa.update(failures).where(_AT_EDGE).values(in_a_row=failures.c.in_a_row + 1)
_RESET = sa.delete(failures).where(_AT_EDGE)
_UNLOCK = sa.delete(failures).where(_BY_NAME)


def obstacle(connection: sa.Connection, policy: Policy, lookup: bytes, edge: str) -> str | None:
    """Why this name may not be tried now, if so."""
    row = connection.execute(_READ, {"name": lookup, "at": edge}).first()
    if row is None:
        return None
    if row.in_a_row >= policy.lock_after:
        return "too many failed attempts; an administrator must unlock this name"
    wait = policy.retry_seconds - abs(time.time() - row.latest)  # The clock may have gone back.
    if row.in_a_row >= policy.free_failures and wait > 0:
        return f"too many failed attempts; try again in {math.ceil(wait)} s"
    return None


def count_failure(connection: sa.Connection, lookup: bytes, edge: str) -> None:
    now = time.time()
    if not connection.execute(_COUNT, {"name": lookup, "at": edge, "latest": now}).rowcount:
        first = {"lookup": lookup, "edge": edge, "in_a_row": 1, "latest": now}
        connection.execute(failures.insert(), first)


def reset(connection: sa.Connection, lookup: bytes, edge: str) -> None:
    connection.execute(_RESET, {"name": lookup, "at": edge})


def unlock(connection: sa.Connection, lookups: Sequence[bytes]) -> None:
    """Reset these names at every edge."""
    if len(lookups) > 1:  # Of many names, few have ever failed.
        lookups = list(set(connection.scalars(sa.select(failures.c.lookup))).intersection(lookups))
    if lookups:
        connection.execute(_UNLOCK, [{"name": lookup} for lookup in lookups])
