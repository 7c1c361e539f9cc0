"""What differs between SQLite and PostgreSQL."""

import sqlite3
from pathlib import Path

import sqlalchemy as sa

from veilface.core.errors import InvalidInputError, StorageError

Place = Path | str  # A file, or a PostgreSQL URL.
MEMORY = Path(":memory:")


class Sqlite:
    """Processes that share a file must take turns at it."""

    def __init__(self, path: Path, *, create: bool) -> None:
        self.name = str(path)
        self._path = path
        self._address = path.name if path is MEMORY else f"{path.as_uri()}?mode=rw{'c' * create}"
        self._durable: bool | None = None
        self.engine = sa.create_engine(
            "sqlite://", creator=self._connect, poolclass=sa.NullPool, hide_parameters=True
        )

    def begin(self, connection: sa.Connection, *, durable: bool) -> None:
        if durable != self._durable:
            self._file.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable

    def freeze(self, connection: sa.Connection) -> None:
        self._file.execute("BEGIN")

    def before_creating(self) -> None:
        self._file.execute("PRAGMA journal_mode = WAL")
        self._file.execute("BEGIN")

    def scrub(self) -> None:
        """Write the log into the file and empty it, so that no old version of a page is left."""
        busy, _, _ = self._file.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise StorageError(f"another program is reading {self.name}; close it and try again")

    def serialize(self) -> bytes:
        """Reading the file instead would drop this process's SQLite locks."""
        return self._file.serialize()

    def advice(self, cause: object) -> str:
        if isinstance(cause, sqlite3.OperationalError) and self._path.exists():
            return "check the free disk space and the file's permissions"
        return "restore a backup"

    def _connect(self) -> sqlite3.Connection:
        self._file = sqlite3.connect(self._address, uri=True, check_same_thread=False)
        self._file.execute("PRAGMA secure_delete = ON")
        return self._file


class Postgres:
    """Transactions take turns by an advisory lock. A process that stalls in one loses it."""

    def __init__(self, url: str) -> None:
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            parsed = None
        if parsed is None or parsed.get_backend_name() not in ("postgres", "postgresql"):
            raise InvalidInputError("a database URL looks like postgresql://USER@HOST/DATABASE")
        self.name = parsed.set(query={}).render_as_string(hide_password=True)
        try:
            self.engine = sa.create_engine(
                parsed.set(drivername="postgresql+psycopg"),
                poolclass=sa.NullPool,
                hide_parameters=True,
                paramstyle="format",
                connect_args={"connect_timeout": 3, "tcp_user_timeout": 10_000},
            )
        except ImportError:
            raise StorageError("PostgreSQL needs the extra `postgres`; install it") from None

    def begin(self, connection: sa.Connection, *, durable: bool) -> None:
        # A durable transaction may be a bulk enrolment, which computes between its statements.
        connection.exec_driver_sql(
            "SELECT set_config('synchronous_commit', %s, true), "
            "set_config('idle_in_transaction_session_timeout', %s, true), "
            "pg_advisory_xact_lock(hashtext(current_schema()))",
            ("on", "60s") if durable else ("off", "10s"),
        )

    def freeze(self, connection: sa.Connection) -> None:
        """See one moment, without holding anybody up."""
        connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")

    def before_creating(self) -> None:
        """Its tables are made within the transaction anyway."""

    def scrub(self) -> None:
        """Old rows stay until the server vacuums them."""

    def advice(self, cause: object) -> str:
        return "check the server, the URL and the role's rights"


def engine_for(place: Place, *, create: bool) -> Sqlite | Postgres:
    return Sqlite(place, create=create) if isinstance(place, Path) else Postgres(place)
