"""A node's sealed shares on the disk."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from veilface.core.errors import StorageError
from veilface.core.tickets import (
    EMPTY_GALLERY,
    ID_BYTES,
    NO_PLACES,
    PLACES,
    Change,
    Places,
    Version,
)
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey
from veilface.vaults.shared.ring import Words

BLOCK = 1024  # Slots sealed together: enough to load a million quickly, few enough to rewrite.
RECORD = PLACES["record"]
NO_RECORD = np.void(bytes(ID_BYTES))

_schema = sa.MetaData()
# `records` comes before `sealed`, which puts all shares on SQLite's overflow pages. Those are
# zeroed when freed, whereas moving a row can leave a copy of its first bytes behind.
_blocks = sa.Table(
    "blocks",
    _schema,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("version", sa.BigInteger, nullable=False, index=True),
    sa.Column("records", sa.LargeBinary, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)
# Shares of an enrolment that the authority has yet to commit.
_staged = sa.Table(
    "staged",
    _schema,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("change", sa.LargeBinary, nullable=False),
    sa.Column("places", sa.LargeBinary, nullable=False),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)
_tombstones = sa.Table("tombstones", _schema, sa.Column("record", sa.LargeBinary, primary_key=True))

_READ_BLOCK = sa.select(_blocks.c.records, _blocks.c.sealed).where(
    _blocks.c.number == sa.bindparam("block")
)
_WRITE_BLOCK = sa.update(_blocks).where(_blocks.c.number == sa.bindparam("block"))


class Block(NamedTuple):
    """An empty slot has NO_RECORD and a share of zero, which scores 0 against any probe."""

    records: NDArray[np.void]
    shares: Words  # (width, BLOCK)


class ShareStore:
    def __init__(self, database: Database, key: SealingKey, node: int, width: int) -> None:
        self.database = database
        self.width = width
        self._key = key
        self._node = node
        with database.transaction():
            self.epoch = database.fact("epoch")

    @classmethod
    def create(cls, path: Path, key: SealingKey, node: int, width: int, epoch: bytes) -> Self:
        database = Database.create(path, _schema, epoch=epoch, version=EMPTY_GALLERY.encode())
        return cls(database, key, node, width)

    def version(self) -> Version:
        with self.database.transaction():
            return Version.decode(self.database.fact("version"))

    def blocks_since(self, version: int) -> list[int]:
        changed = sa.select(_blocks.c.number).where(_blocks.c.version > version)
        with self.database.transaction() as connection:
            return sorted(connection.scalars(changed))

    def read(self, number: int) -> Block:
        with self.database.transaction() as connection:
            return self._read(connection, number) or self._empty()

    def stage(self, change: bytes, places: Places, shares: Words) -> None:
        """Keep new shares safe until the authority commits them or gives up."""
        sealed = self._key.seal(
            shares.tobytes(), self._context(b"staged", change, places.tobytes())
        )
        row = {"change": change, "places": places.tobytes(), "sealed": sealed}
        with self.database.transaction(durable=True) as connection:
            connection.execute(_staged.insert(), row)

    def apply(self, change: Change) -> None:
        """Follow the authority by one step. After a power cut it is simply done again."""
        with self.database.transaction() as connection:
            nothing = np.zeros((self.width, len(change.erased)), np.uint16)
            blanks = change.erased.copy()
            blanks["record"] = NO_RECORD
            self._write(connection, change.after, blanks, nothing)
            if len(change.erased):
                records = change.erased["record"].tolist()
                connection.execute(_tombstones.insert(), [{"record": r} for r in records])
            held = [NO_PLACES]
            for places, shares in self._staged(connection, change.after.id):
                self._write(connection, change.after, places, shares)
                held.append(places)
            if np.concatenate(held).tobytes() != change.added.tobytes():
                raise StorageError(
                    f"node {self._node} lacks shares that were enrolled; restore a backup"
                )
            connection.execute(_staged.delete().where(_staged.c.change == change.after.id))
            self.database.set_fact("version", change.after.encode())

    def discard_staged(self) -> None:
        with self.database.transaction() as connection:
            if connection.scalar(sa.select(_staged.c.number).limit(1)) is not None:
                connection.execute(_staged.delete())

    def _staged(self, connection: sa.Connection, change: bytes) -> Iterator[tuple[Places, Words]]:
        rows = sa.select(_staged.c.places, _staged.c.sealed).where(_staged.c.change == change)
        for places, sealed in connection.execute(rows.order_by(_staged.c.number)):
            shares = self._unseal(sealed, b"staged", change, places)
            yield np.frombuffer(places, PLACES), shares

    def _write(
        self, connection: sa.Connection, version: Version, places: Places, shares: Words
    ) -> None:
        numbers, columns = np.divmod(places["slot"], BLOCK)
        for number in set(numbers.tolist()):
            stored = self._read(connection, number)
            block = Block(stored.records.copy(), stored.shares.copy()) if stored else self._empty()
            here = numbers == number
            block.records[columns[here]] = places["record"][here]
            block.shares[:, columns[here]] = shares[:, here]
            records = block.records.tobytes()
            context = self._context(b"block", struct.pack("<Q", number), records)
            sealed = self._key.seal(block.shares.tobytes(), context)
            row = {"version": version.number, "records": records, "sealed": sealed}
            if stored:
                connection.execute(_WRITE_BLOCK, {"block": number, **row})
            else:
                connection.execute(_blocks.insert(), {"number": number, **row})

    def _read(self, connection: sa.Connection, number: int) -> Block | None:
        row = connection.execute(_READ_BLOCK, {"block": number}).first()
        if row is None:
            return None
        shares = self._unseal(row.sealed, b"block", struct.pack("<Q", number), row.records)
        return Block(np.frombuffer(row.records, RECORD), shares)

    def _empty(self) -> Block:
        return Block(np.zeros(BLOCK, RECORD), np.zeros((self.width, BLOCK), np.uint16))

    def _unseal(self, sealed: bytes, *context: bytes) -> Words:
        data = self._key.unseal(sealed, self._context(*context), f"node {self._node}'s shares")
        return np.frombuffer(data, np.uint16).reshape(self.width, -1)

    def _context(self, *parts: bytes) -> bytes:
        """Sealed shares open only on this node, in this epoch, and for these records."""
        return b"".join([bytes([self._node]), self.epoch, *parts])
