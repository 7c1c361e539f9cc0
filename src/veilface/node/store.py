"""A node's sealed shares on the disk."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError, StorageError
from veilface.core.tickets import (
    EMPTY_GALLERY,
    NO_PLACES,
    PLACES,
    Change,
    Places,
    PlaceSet,
    Version,
)
from veilface.node.keeper import SeedKeeper
from veilface.node.schema import blocks, schema, staged, tombstones
from veilface.node.seals import NO_RECORD, Refresh, Seals
from veilface.node.staging import PARKED, Staging
from veilface.storage.database import Database, insert_rows, key_batches
from veilface.storage.engines import Place
from veilface.storage.sealing import SealingKey
from veilface.vaults.scheme import Scheme
from veilface.wire.rounds import Array

BLOCK = 1024  # Slots sealed together: enough to load a million quickly, few enough to rewrite.
RECORD = PLACES["record"]

_ASTRAY = Version(0, b"?" * 16)
_THIS_BLOCK = blocks.c.number == sa.bindparam("block")
_READ_BLOCK = sa.select(blocks.c.records, blocks.c.sealed).where(_THIS_BLOCK)
_WRITE_BLOCK = sa.update(blocks).where(_THIS_BLOCK)
_BURIED = sa.select(tombstones).where(tombstones.c.record.in_(sa.bindparam("keys", expanding=True)))


class Block(NamedTuple):
    """An empty slot has NO_RECORD and a share of zero, which scores 0 against any probe."""

    records: NDArray[np.void]
    shares: Array  # (rows, BLOCK)


def create_store(place: Place, *, epoch: bytes, **facts: bytes) -> None:
    Database.create(place, schema, epoch=epoch, version=EMPTY_GALLERY.encode(), **facts).close()


class ShareStore:
    def __init__(self, database: Database, key: SealingKey, node: int, scheme: Scheme) -> None:
        self.database = database
        self.scheme = scheme
        self.seals = Seals(database, key, node, scheme)
        self.keeper = SeedKeeper(database, key)
        self._node = node

    def version(self) -> Version:
        with self.database.transaction():
            return Version.decode(self.database.fact("version"))

    def blocks_since(self, version: int) -> list[int]:
        changed = sa.select(blocks.c.number).where(blocks.c.version > version)
        with self.database.transaction() as connection:
            return sorted(connection.scalars(changed))

    def read(self, number: int) -> Block:
        with self.database.transaction() as connection:
            return self._read(connection, number) or self._empty()

    def held(self) -> Places:
        found = [NO_PLACES]
        with self.database.transaction() as connection:
            for number, records in connection.execute(sa.select(blocks.c.number, blocks.c.records)):
                places = np.empty(BLOCK, PLACES)
                places["slot"] = np.arange(BLOCK) + number * BLOCK
                places["record"] = np.frombuffer(records, RECORD)
                found.append(places[places["record"] != NO_RECORD])
        return np.concatenate(found)

    def shares_of(self, places: Places) -> Array:
        with self.database.transaction() as connection:
            return self._shares_of(connection, places)

    def erased(self, places: Places) -> Places:
        """Those of these that this node has a tombstone for."""
        with self.database.transaction() as connection:
            return places[self._buried(connection, places)]

    def stage(self, change: Version, places: Places, shares: Array) -> None:
        """Keep new shares safe until the authority commits them or gives up."""
        with self.database.transaction(durable=True) as connection:
            Staging(connection, self.seals).put(change.encode(), places, shares)

    def aside(self, *, only_parked: bool = False) -> Places:
        with self.database.transaction() as connection:
            batches = Staging(connection, self.seals)
            found = [b.places for b in batches if b.change == PARKED or not only_parked]
        return np.concatenate([NO_PLACES, *found])

    def discard_staged(self, *, only_parked: bool = False) -> None:
        with self.database.transaction() as connection:
            for batch in (staging := Staging(connection, self.seals)):
                if batch.change == PARKED or not only_parked:
                    staging.drop(batch)

    def apply(self, change: Change, park: Places = NO_PLACES, *, durable: bool = False) -> None:
        """Follow the authority by one step, and set aside what it knows nothing of."""
        with self.database.transaction(durable=durable) as connection:
            staging = Staging(connection, self.seals)
            for start in range(0, len(park), BLOCK):
                part = park[start : start + BLOCK]
                staging.put(PARKED, part, self._shares_of(connection, part))
            self._write(connection, change.after, np.concatenate([change.erased, park]), None)
            fresh = change.erased["record"][~self._buried(connection, change.erased)]
            insert_rows(connection, tombstones, zip(fresh.tolist()))

            added, erased, placed = PlaceSet(change.added), PlaceSet(change.erased), [NO_PLACES]
            for batch in staging:
                used = added.has(batch.places)
                due = Version.decode(batch.change).number
                waiting = batch.change == PARKED or due > change.after.number
                kept = waiting & ~used & ~erased.has(batch.places)
                if kept.all():
                    continue
                shares = staging.open(batch)
                self._write(connection, change.after, batch.places[used], shares[:, used])
                placed.append(batch.places[used])
                staging.drop(batch)
                if kept.any():
                    staging.put(batch.change, batch.places[kept], shares[:, kept])
            if len(np.unique(np.concatenate(placed)["slot"])) != len(change.added):
                raise StorageError(
                    f"node {self._node} lacks shares that were enrolled; restore a backup"
                )
            self.database.set_fact("version", change.after.encode())

    def enter(self, epoch: bytes, refresh: Refresh | None, *, emptied: bool = False) -> None:
        """Note the epoch and the refresh at hand. `emptied` starts again from nothing."""
        with self.database.turn:
            with self.database.transaction(durable=True) as connection:
                self.seals.save(epoch, refresh)
                if emptied:
                    connection.execute(blocks.delete())
                    connection.execute(staged.delete())
                    self.database.set_fact("version", EMPTY_GALLERY.encode())
            self.seals.load()

    def drop_damaged(self) -> None:
        """Delete whatever does not open. No history has the version that this leaves."""
        for number in self.blocks_since(-1):
            with self.database.transaction(durable=True) as connection:
                try:
                    self._read(connection, number)
                except StorageError:
                    connection.execute(blocks.delete().where(_THIS_BLOCK), {"block": number})
                    self.database.set_fact("version", _ASTRAY.encode())
        with self.database.transaction() as connection:
            for batch in (staging := Staging(connection, self.seals)):
                try:
                    staging.open(batch)
                except StorageError:
                    staging.drop(batch)
            self.database.set_fact("version", _ASTRAY.encode())

    def finish_refresh(self) -> Iterator[None]:
        """Store every share as it now is, a block at each step, and then erase the seeds."""
        for number in self.blocks_since(-1):
            with self.database.transaction() as connection:
                if block := self._read(connection, number):
                    connection.execute(_WRITE_BLOCK, {"block": number, **self._row(number, block)})
            yield
        with self.database.turn:
            with self.database.transaction() as connection:
                for batch in (staging := Staging(connection, self.seals)):
                    staging.put(batch.change, batch.places, staging.open(batch))
                    staging.drop(batch)
            if self.seals.turning:
                self.enter(self.seals.epoch, None)

    def _shares_of(self, connection: sa.Connection, places: Places) -> Array:
        shares = np.empty((self.scheme.rows, len(places)), self.scheme.dtype)
        for number, here, columns in _by_block(places):
            block = self._read(connection, number) or self._empty()
            if (block.records[columns] != places["record"][here]).any():
                raise ProtocolError(f"node {self._node} does not hold these templates")
            shares[:, here] = block.shares[:, columns]
        return shares

    def _buried(self, connection: sa.Connection, places: Places) -> NDArray[np.bool_]:
        records = places["record"].tolist()
        found = {r for keys in key_batches(records) for r in connection.scalars(_BURIED, keys)}
        return np.array([record in found for record in records], np.bool_)

    def _write(
        self, connection: sa.Connection, version: Version, places: Places, shares: Array | None
    ) -> None:
        """With no shares, empty the slots in which these records lie."""
        for number, here, columns in _by_block(places):
            stored = self._read(connection, number)
            block = Block(stored.records.copy(), stored.shares.copy()) if stored else self._empty()
            if shares is None:
                columns = columns[block.records[columns] == places["record"][here]]
                block.records[columns], block.shares[:, columns] = NO_RECORD, 0
            else:
                block.records[columns] = places["record"][here]
                block.shares[:, columns] = shares[:, here]
            row = {"version": version.number, **self._row(number, block)}
            if stored:
                connection.execute(_WRITE_BLOCK, {"block": number, **row})
            else:
                connection.execute(blocks.insert(), {"number": number, **row})

    def _read(self, connection: sa.Connection, number: int) -> Block | None:
        row = connection.execute(_READ_BLOCK, {"block": number}).first()
        if row is None:
            return None
        records = np.frombuffer(row.records, RECORD, len(row.records) // RECORD.itemsize)
        return Block(records, self.seals.open(row.sealed, _context(number, row.records), records))

    def _row(self, number: int, block: Block) -> dict[str, bytes]:
        records = block.records.tobytes()
        return {
            "records": records,
            "sealed": self.seals.seal(block.shares, _context(number, records)),
        }

    def _empty(self) -> Block:
        return Block(
            np.zeros(BLOCK, RECORD), np.zeros((self.scheme.rows, BLOCK), self.scheme.dtype)
        )


def _context(number: int, records: bytes) -> bytes:
    return b"block" + struct.pack("<Q", number) + records


def _by_block(places: Places) -> Iterator[tuple[int, NDArray[np.intp], NDArray[np.int64]]]:
    """Each block's number, the positions of its places among these, and their columns in it."""
    numbers, columns = np.divmod(places["slot"], BLOCK)
    order = np.argsort(numbers, kind="stable")
    for here in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
        if len(here):
            yield int(numbers[here[0]]), here, columns[here]
