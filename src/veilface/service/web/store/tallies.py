"""Requests counted by the hour, for the charts and for Prometheus, over all worker processes."""

import threading
import time
from bisect import bisect_left
from collections.abc import Iterable
from typing import NamedTuple

import sqlalchemy as sa

from veilface.service.web.store.tables import Store, tallies

# The upper ends of the latency buckets, in seconds.
BOUNDS = (0.002, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, float("inf"))
KEPT_HOURS = 31 * 24


class Tally(NamedTuple):
    hour: int  # Since 1970. Old hours are folded into hour 0, so that totals never fall.
    route: str
    status: int
    reason: str  # Empty unless the request was an attempt.
    bucket: int
    requests: int
    seconds: float


class Tallies:
    """Counting touches only memory; `flush` adds this process's counts to the store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unsaved: dict[tuple[int, str, int, str, int], tuple[int, float]] = {}
        self._counting = threading.Lock()

    def count(self, route: str, status: int, reason: str, seconds: float) -> None:
        kind = (this_hour(), route, status, reason, bisect_left(BOUNDS, seconds))
        with self._counting:
            requests, total = self._unsaved.get(kind, (0, 0))
            self._unsaved[kind] = requests + 1, total + seconds

    def flush(self) -> None:
        with self._counting:
            unsaved, self._unsaved = self._unsaved, {}
        if unsaved:
            with self._store.transaction() as connection:
                _add(connection, (Tally(*kind, *sums) for kind, sums in unsaved.items()))

    def since(self, hour: int) -> list[Tally]:
        self.flush()
        with self._store.transaction() as connection:
            rows = connection.execute(sa.select(tallies).where(tallies.c.hour >= hour))
            return [Tally(*row) for row in rows]

    def sweep(self) -> None:
        old = sa.delete(tallies).where(tallies.c.hour.between(1, this_hour() - KEPT_HOURS))
        with self._store.transaction() as connection:
            rows = connection.execute(old.returning(tallies)).all()
            _add(connection, (Tally(*row)._replace(hour=0) for row in rows))


def this_hour() -> int:
    return int(time.time() // 3600)


def _add(connection: sa.Connection, more: Iterable[Tally]) -> None:
    for tally in more:
        same = (column == getattr(tally, column.name) for column in tallies.primary_key)
        grown = (
            sa.update(tallies)
            .where(*same)
            .values(
                requests=tallies.c.requests + tally.requests,
                seconds=tallies.c.seconds + tally.seconds,
            )
        )
        if not connection.execute(grown).rowcount:
            connection.execute(tallies.insert().values(tally._asdict()))
