"""The papers' vault: each enrolment's features, sealed at rest."""

import struct
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import sqlalchemy as sa

from veilface.core.errors import StorageError
from veilface.core.face import Floats
from veilface.core.tickets import EMPTY_GALLERY, Version
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey

_HEADER = struct.Struct("<33p3sI")  # The key's id, the numbers' type, and the count of rows.
_schema = sa.MetaData()
# Rows are only appended, or overwritten at the same length, so SQLite never leaves a moved copy.
_records = sa.Table(
    "records",
    _schema,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("record", sa.LargeBinary, nullable=False, unique=True),
    sa.Column("erased", sa.Boolean, nullable=False, index=True),  # The row stays, as a tombstone.
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)
_THIS_RECORD = _records.c.record == sa.bindparam("id")
_READ = sa.select(_records.c.sealed).where(_THIS_RECORD, ~_records.c.erased)
_ZEROS = sa.func.zeroblob(sa.func.length(_records.c.sealed))
_BLANK = sa.update(_records).where(_THIS_RECORD).values(erased=True, sealed=_ZEROS)


class Entry(NamedTuple):
    rows: Floats
    key_id: bytes


class SealedVault:
    def __init__(self, database: Database, key: SealingKey) -> None:
        self.database = database
        self._key = key

    @classmethod
    def create(cls, path: Path, key: SealingKey) -> Self:
        return cls(Database.create(path, _schema, version=EMPTY_GALLERY.encode()), key)

    def put(self, record: bytes, entry: Entry) -> None:
        header = _HEADER.pack(entry.key_id, entry.rows.dtype.str.encode(), len(entry.rows))
        sealed = self._key.seal(header + entry.rows.tobytes(), record)
        row = {"record": record, "erased": False, "sealed": sealed}
        with self.database.transaction(durable=True) as connection:
            connection.execute(_records.insert(), row)

    def get(self, record: bytes) -> Entry:
        with self.database.transaction() as connection:
            sealed = connection.scalar(_READ, {"id": record})
        if sealed is None:
            raise StorageError("the vault lacks a template that was enrolled; restore a backup")
        data = self._key.unseal(sealed, record, "the vault's templates")
        key_id, kind, count = _HEADER.unpack_from(data)
        rows = np.frombuffer(data, kind.decode(), offset=_HEADER.size)
        return Entry(rows.reshape(count, -1), key_id)

    def keep_only(
        self, records: Collection[bytes], version: Version, in_history: Callable[[Version], bool]
    ) -> None:
        """Overwrite every entry but those that the authority has at `version`."""
        with self.database.transaction() as connection:
            seen = Version.decode(self.database.fact("version"))
            if seen != version and not in_history(seen):
                raise StorageError(
                    "the vault and the authority have different histories, as when one file "
                    "is put back from an old copy; restore a whole backup"
                )
            held = connection.scalars(sa.select(_records.c.record).where(~_records.c.erased))
            if dropped := [{"id": record} for record in held if record not in records]:
                connection.execute(_BLANK, dropped)
            if seen != version:
                self.database.set_fact("version", version.encode())
