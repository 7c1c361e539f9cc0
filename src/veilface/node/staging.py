"""Shares that a node keeps aside. Every method runs within a transaction."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from veilface.core.tickets import PLACES, Places
from veilface.node.schema import staged
from veilface.node.seals import Seals
from veilface.wire.rounds import Array

PARKED = b"parked"  # In place of a version: enrolled, but unknown to a restored authority.
_LIST = sa.select(staged.c.number, staged.c.change, staged.c.places).order_by(staged.c.number)
_THIS = staged.c.number == sa.bindparam("batch")
_READ = sa.select(staged.c.sealed).where(_THIS)
_DROP = staged.delete().where(_THIS)
_NEXT = sa.select(sa.func.coalesce(sa.func.max(staged.c.number), 0) + 1)


class Batch(NamedTuple):
    number: int
    change: bytes
    places: Places


class Staging:
    def __init__(self, connection: sa.Connection, seals: Seals) -> None:
        self._connection = connection
        self._seals = seals

    def __iter__(self) -> Iterator[Batch]:
        for number, change, places in self._connection.execute(_LIST).all():
            yield Batch(number, change, np.frombuffer(places, PLACES))

    def put(self, change: bytes, places: Places, shares: Array) -> None:
        row = {
            "number": self._connection.scalar(_NEXT),
            "change": change,
            "places": places.tobytes(),
            "sealed": self._seals.seal(shares, _context(change, places)),
        }
        self._connection.execute(staged.insert(), row)

    def open(self, batch: Batch) -> Array:
        sealed = self._connection.execute(_READ, {"batch": batch.number}).scalar_one()
        context = _context(batch.change, batch.places)
        return self._seals.open(sealed, context, batch.places["record"])

    def drop(self, batch: Batch) -> None:
        self._connection.execute(_DROP, {"batch": batch.number})


def _context(change: bytes, places: Places) -> bytes:
    return b"staged" + change + places.tobytes()
