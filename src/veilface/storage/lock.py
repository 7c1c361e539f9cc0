"""Taking turns at a folder, between threads and between processes."""

import os
import threading
from pathlib import Path

from filelock import FileLock, Timeout

from veilface.core.errors import StorageError
from veilface.storage.files import explained

_PATIENCE_SECONDS = 300


class FolderLock:
    """Re-entrant. The operating system releases it when its holder dies."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._process = os.getpid()
        self.threads = threading.RLock()
        self._processes = FileLock(
            folder / "lock", _PATIENCE_SECONDS, thread_local=False, poll_interval=0.001
        )

    def __enter__(self) -> None:
        if os.getpid() != self._process:  # SQLite connections do not survive a fork.
            raise StorageError("this gallery was opened before a fork; open it in each process")
        self.threads.acquire()
        try:
            with explained(f"lock {self._folder}"):
                try:
                    self._processes.acquire()
                except Timeout:
                    raise StorageError(f"another process keeps {self._folder} busy") from None
        except BaseException:
            self.threads.release()
            raise

    def __exit__(self, *_: object) -> None:
        try:
            self._processes.release()
        finally:
            self.threads.release()
