"""One party's database."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import lru_cache
from typing import Any, Self, TypeVar

import sqlalchemy as sa

from veilface.core.errors import StorageError
from veilface.storage.engines import Place, Sqlite, engine_for

FORMAT = 1  # Raising this takes a migration; tests/formats holds a gallery of each format.

T = TypeVar("T")
_KEYS_PER_QUERY = 900
_facts = sa.Table(
    "facts",
    sa.MetaData(),
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("value", sa.LargeBinary, nullable=False),
)
_THIS_FACT = _facts.c.name == sa.bindparam("fact")
_READ_FACT = sa.select(_facts.c.value).where(_THIS_FACT)
_WRITE_FACT = sa.update(_facts).where(_THIS_FACT)


class Database:
    """One connection. Every use takes `turn`, which at first only keeps threads apart."""

    def __init__(self, place: Place, *, create: bool = False) -> None:
        self.turn: AbstractContextManager[object] = threading.RLock()
        self._kind = engine_for(place, create=create)
        self.name = self._kind.name
        with self._explained():
            self._connection = self._kind.engine.connect()

    @classmethod
    def create(cls, place: Place, schema: sa.MetaData, **facts: bytes) -> Self:
        with cls._creating(place, schema) as database:
            for name, value in {**facts, "format": b"%d" % FORMAT}.items():
                database.set_fact(name, value)
        return database

    @classmethod
    def open(cls, place: Place) -> Self:
        database = cls(place)
        try:
            with database.transaction():
                stored = database.fact("format")
            if stored != b"%d" % FORMAT:
                raise StorageError(
                    f"{database.name} has storage format {stored.decode(errors='replace')}, and "
                    f"this veilface reads format {FORMAT}; upgrade veilface"
                )
        except StorageError:
            database.close()
            raise
        return database

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[sa.Connection]:
        """Every commit survives a killed process. A durable one also survives a power cut."""
        with self.turn, self._explained(), self._connection.begin():
            self._kind.begin(self._connection, durable=durable)
            yield self._connection

    def fact(self, name: str, default: bytes | None = None) -> bytes:
        """Read a named value, within a transaction."""
        (value,) = first_row(self._connection, _READ_FACT, fact=name) or [default]
        if not isinstance(value, bytes):
            raise StorageError(f"{self.name} is damaged: it has lost its {name}; restore a backup")
        return value

    def set_fact(self, name: str, value: bytes) -> None:
        if not self._connection.execute(_WRITE_FACT, {"fact": name, "value": value}).rowcount:
            self._connection.execute(_facts.insert(), {"name": name, "value": value})

    def scrub(self) -> None:
        """Leave no old version of a row behind, where the engine allows it."""
        with self.turn, self._explained():
            self._kind.scrub()

    def snapshot(self) -> bytes:
        """The whole of a SQLite database, as its file would be."""
        assert isinstance(self._kind, Sqlite)
        with self.turn, self._explained():
            return self._kind.serialize()

    def copy_to(self, place: Place, schema: sa.MetaData) -> Self:
        """A new database, of either engine, with what this one holds at one moment."""
        source = self._connection
        with self.turn, self._explained(), source.begin(), self._creating(place, schema) as copy:
            self._kind.freeze(source)
            for table in (_facts, *schema.sorted_tables):
                rows = source.execute(sa.select(table).execution_options(yield_per=256))
                insert_rows(copy._connection, table, map(tuple, rows))
        return copy

    def close(self) -> None:
        self._connection.close()
        self._kind.engine.dispose()

    @classmethod
    @contextmanager
    def _creating(cls, place: Place, schema: sa.MetaData) -> Iterator[Self]:
        with ExitStack() as undo:
            database = cls(place, create=True)
            undo.callback(database.close)
            with database.transaction(durable=True) as connection:
                database._kind.before_creating()
                if sa.inspect(connection).has_table(_facts.name):
                    raise StorageError(f"{database.name} is in use already; choose an empty one")
                _facts.create(connection)
                schema.create_all(connection, checkfirst=False)
                yield database
            undo.pop_all()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (self._kind.engine.dialect.loaded_dbapi.Error, sa.exc.DBAPIError) as error:
            cause = getattr(error, "orig", error)
            told = str(cause).partition("\n")[0]  # PostgreSQL goes on to quote the row.
            advice = self._kind.advice(cause)
            raise StorageError(f"cannot use {self.name}: {told}; {advice}") from None


def key_batches(keys: Sequence[T]) -> Iterator[dict[str, Sequence[T]]]:
    """The parameter `keys` of an IN query, in parts that every engine takes."""
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        yield {"keys": keys[start : start + _KEYS_PER_QUERY]}


# These two go straight to the driver, which is several times as fast, and converts no types.


def first_row(
    connection: sa.Connection, query: sa.Select[*tuple[Any, ...]], **values: object
) -> Any:
    text, defaults = _compiled(query, connection.dialect)
    rows = _cursor(connection).execute(text, [*(defaults | values).values()]).fetchall()
    return rows[0] if rows else None


def insert_rows(
    connection: sa.Connection, table: sa.Table, rows: Iterable[tuple[object, ...]]
) -> None:
    """Each row has all the table's columns."""
    _cursor(connection).executemany(_compiled(table, connection.dialect)[0], rows)


def _cursor(connection: sa.Connection) -> Any:
    return connection.connection.cursor()


@lru_cache(256)
def _compiled(
    statement: sa.Table | sa.Select[*tuple[Any, ...]], dialect: sa.Dialect
) -> tuple[str, dict[str, object]]:
    """The text, and its parameters in order. A table stands for inserting into it."""
    clause = statement.insert().inline() if isinstance(statement, sa.Table) else statement
    compiled = clause.compile(dialect=dialect)
    return str(compiled), {name: compiled.params[name] for name in compiled.positiontup or ()}
