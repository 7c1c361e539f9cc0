"""Taking turns at a folder, between threads and between processes."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from veilface.core.errors import StorageError

_POLL_SECONDS = 0.0005  # SQLite's own wait backs off so far that a busy neighbour would starve us.


class FolderLock:
    """A write lock on an empty SQLite file: portable, quick, and released when its holder dies.

    It is re-entrant.
    """

    def __init__(self, folder: Path, name: str = "lock", patience: float = 300) -> None:
        self._path = folder / name
        self._patience = patience
        self._process = os.getpid()
        self._threads = threading.RLock()
        self._depth = 0
        self._file: sqlite3.Connection | None = None
        self._closed = False
        self._watched: tuple[Path, os.stat_result] | None = None

    def watch(self, path: Path) -> None:
        """Refuse every later turn at which another file stands in the place of this open one."""
        self._watched = path, path.stat()

    def __enter__(self) -> None:
        if os.getpid() != self._process:  # SQLite connections do not survive a fork.
            raise StorageError("this gallery was opened before a fork; open it in each process")
        self._threads.acquire()
        try:
            if self._closed:
                raise StorageError("this gallery was closed; open it again")
            if not self._depth:
                self._take()
                self._check_watched()
        except BaseException:
            self._threads.release()
            raise
        self._depth += 1

    def __exit__(self, *_: object) -> None:
        try:
            self._depth -= 1
            if not self._depth and self._file:
                self._file.rollback()
        finally:
            self._threads.release()

    def close(self) -> None:
        """Wait for the thread whose turn it is, and allow no more turns."""
        with self._threads:
            self._closed = True
            if self._file:
                self._file.close()
                self._file = None

    def _check_watched(self) -> None:
        if self._watched and self._file:
            path, original = self._watched
            with suppress(OSError):
                if os.path.samestat(path.stat(), original):
                    return
            self._file.rollback()
            raise StorageError(f"{path} was moved or replaced while open; open the gallery again")

    def _take(self) -> None:
        deadline = time.monotonic() + self._patience
        while True:
            try:
                if self._file is None:
                    file = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
                    file.execute("PRAGMA journal_mode = MEMORY")
                    self._file = file
                self._file.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.Error as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise StorageError(f"cannot lock {self._path}: {error}") from None
            time.sleep(_POLL_SECONDS)


@contextmanager
def locked(folder: Path, name: str = "lock") -> Iterator[None]:
    """One turn at the folder."""
    with closing(FolderLock(folder, name)) as lock, lock:
        yield
