"""One party's SQLite database."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Self, cast

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from veilface.core.errors import StorageError

FORMAT = 1  # Raising this takes a migration; tests/formats holds a gallery of each format.

_facts = sa.Table(
    "facts",
    sa.MetaData(),
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("value", sa.LargeBinary, nullable=False),
)
_WRITE_FACT = sa.update(_facts).where(_facts.c.name == sa.bindparam("fact"))


class Database:
    """One connection. Callers take turns: the gallery's lock is held around every use."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        self.path = path
        self._durable: bool | None = None
        address = f"{path.as_uri()}?mode={'rwc' if create else 'rw'}"
        self._engine = sa.create_engine(
            "sqlite://",
            creator=lambda: sqlite3.connect(address, uri=True, check_same_thread=False),
            poolclass=sa.NullPool,
            hide_parameters=True,
        )
        with self._explained():
            self._connection = self._engine.connect()
            self._sqlite = cast(sqlite3.Connection, self._connection.connection.driver_connection)
            self._sqlite.execute("PRAGMA secure_delete = ON")

    @classmethod
    def create(cls, path: Path, schema: sa.MetaData, **facts: bytes) -> Self:
        database = cls(path, create=True)
        with database.transaction(durable=True) as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            connection.exec_driver_sql("BEGIN")
            _facts.create(connection)
            schema.create_all(connection)
            facts["format"] = b"%d" % FORMAT
            connection.execute(_facts.insert(), [{"name": k, "value": v} for k, v in facts.items()])
        return database

    @classmethod
    def open(cls, path: Path) -> Self:
        database = cls(path)
        try:
            with database.transaction():
                stored = database.fact("format")
            if stored != b"%d" % FORMAT:
                raise StorageError(
                    f"{path} has storage format {stored.decode(errors='replace')}, and this "
                    f"veilface reads format {FORMAT}; upgrade veilface"
                )
        except StorageError:
            database.close()
            raise
        return database

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[sa.Connection]:
        """Every commit survives a killed process. A durable one also survives a power cut."""
        with self._explained():
            if durable != self._durable:
                self._sqlite.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                self._durable = durable
            with self._connection.begin():
                yield self._connection

    def fact(self, name: str) -> bytes:
        """Read a named value, within a transaction."""
        found = self._sqlite.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchall()
        value = found[0][0] if found else None
        if not isinstance(value, bytes):
            raise StorageError(f"{self.path} is damaged: it has lost its {name}; restore a backup")
        return value

    def set_fact(self, name: str, value: bytes) -> None:
        self._connection.execute(_WRITE_FACT, {"fact": name, "value": value})

    def scrub(self) -> None:
        """Write the log into the file and empty it, so that no old version of a page is left."""
        with self._explained():
            busy, _, _ = self._sqlite.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise StorageError(f"another program is reading {self.path}; close it and try again")

    def snapshot(self) -> bytes:
        """The whole database. Reading its file instead would drop this process's SQLite locks."""
        with self._explained():
            return self._sqlite.serialize()

    def close(self) -> None:
        self._connection.close()
        self._engine.dispose()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, sa.exc.DBAPIError) as error:
            cause = getattr(error, "orig", error)
            advice = (
                "check the free disk space and the file's permissions"
                if isinstance(cause, sqlite3.OperationalError) and self.path.exists()
                else "restore a backup"
            )
            raise StorageError(f"cannot use {self.path}: {cause}; {advice}") from None


def insert_rows(
    connection: sa.Connection, table: sa.Table, rows: Iterable[tuple[object, ...]]
) -> None:
    """Insert tuples of all the table's columns, straight through the driver: twice as fast."""
    remaining = iter(rows)
    while batch := list(islice(remaining, 4096)):
        connection.exec_driver_sql(_insert_sql(table), batch)


@cache
def _insert_sql(table: sa.Table) -> str:
    return str(table.insert().compile(dialect=sqlite.dialect()))
