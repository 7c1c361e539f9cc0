"""Limits on attempts: for one name at one edge, and for all the misses of an edge.

An attempt is counted as a failure before it runs, and taken back if it was not one. So neither
attempts side by side, nor breaking one off, earn any extra tries.
"""

import math
import time
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from veilface.authority.schema import failures
from veilface.core.policy import Policy
from veilface.storage.database import first_row

_BY_NAME = failures.c.lookup == sa.bindparam("name")
_AT_EDGE = _BY_NAME & (failures.c.edge == sa.bindparam("at"))
_READ = sa.select(failures.c.in_a_row, failures.c.latest).where(_AT_EDGE)
_WRITE = sa.update(failures).where(_AT_EDGE)
_TAKE_BACK = _WRITE.where(failures.c.in_a_row > 0).values(in_a_row=failures.c.in_a_row - 1)
_RESET = sa.delete(failures).where(_AT_EDGE)
_UNLOCK = sa.delete(failures).where(_BY_NAME)
# An edge's misses are kept like a name's failures, with `latest` as the start of the period.
_PERIODS = {b"minute": 60, b"day": 86_400}


class Caller(NamedTuple):
    edge: str = "local"
    metered: bool = False  # Whether its misses are limited.


class _Count(NamedTuple):
    number: int
    time: float


class Tally:
    """What one attempt counts against. `lookup` is the name that it claims, if any."""

    def __init__(self, caller: Caller, lookup: bytes | None) -> None:
        self._edge = caller.edge
        self._lookup = lookup
        self._periods = _PERIODS if caller.metered else {}
        self._before: dict[bytes, _Count] = {}

    def charge(self, connection: sa.Connection, policy: Policy) -> str | None:
        """Count the attempt, or say why it may not be made now."""
        now, after = time.time(), {}
        if self._lookup:
            failed, latest = self._read(connection, self._lookup)
            wait = policy.retry_seconds - abs(now - latest)  # The clock may have gone back.
            if failed and failed >= policy.lock_after:
                return "too many failed attempts; an administrator must unlock this name"
            if failed and failed >= policy.free_failures and wait > 0:
                return f"too many failed attempts; try again in {math.ceil(wait)} s"
            after[self._lookup] = _Count(failed + 1, now)
        allowed = (policy.misses_per_minute, policy.misses_per_day)
        for (period, seconds), limit in zip(self._periods.items(), allowed, strict=False):
            missed, start = self._read(connection, period)
            if abs(now - start) >= seconds:
                missed, start = 0, now
            if missed >= limit:
                wait = start + seconds - now
                return f"too many misses at {self._edge}; try again in {math.ceil(wait)} s"
            after[period] = _Count(missed + 1, start)
        for name, (number, moment) in after.items():
            row = {"in_a_row": number, "latest": moment}
            if name in self._before:
                connection.execute(_WRITE, {**self._row(name), **row})
            else:
                connection.execute(failures.insert(), {"lookup": name, "edge": self._edge, **row})
        return None

    def no_failure(self, connection: sa.Connection) -> None:
        """It says nothing against the name."""
        if self._lookup:
            latest = self._before.get(self._lookup, _Count(0, 0)).time
            connection.execute(_TAKE_BACK, {**self._row(self._lookup), "latest": latest})

    def no_miss(self, connection: sa.Connection) -> None:
        for period in self._periods:
            connection.execute(_TAKE_BACK, self._row(period))

    def succeeded(self, connection: sa.Connection) -> None:
        """That clears the name's failures, but not the edge's earlier misses."""
        if self._lookup:
            connection.execute(_RESET, self._row(self._lookup))
        self.no_miss(connection)

    def _read(self, connection: sa.Connection, name: bytes) -> _Count:
        if row := first_row(connection, _READ, **self._row(name)):
            self._before[name] = _Count(*row)
        return self._before.get(name, _Count(0, 0))

    def _row(self, name: bytes) -> dict[str, object]:
        return {"name": name, "at": self._edge}


def unlock(connection: sa.Connection, lookups: Sequence[bytes]) -> None:
    """Reset these names at every edge."""
    if len(lookups) > 1:  # Of many names, few have ever failed.
        lookups = list(set(connection.scalars(sa.select(failures.c.lookup))).intersection(lookups))
    if lookups:
        connection.execute(_UNLOCK, [{"name": lookup} for lookup in lookups])
