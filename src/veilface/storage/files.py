"""Files that are whole or absent, and errors that name the cause."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from veilface.core.errors import InvalidInputError, StorageError


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turn the operating system's refusal into one of our errors."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"cannot {doing}: {error.strerror or error}") from error


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """Write a file that only its owner can read, and that appears once it is on the disk."""
    with explained(f"write {path}"):
        descriptor, partial = tempfile.mkstemp(".partial", ".veilface-", path.parent)
        try:
            with open(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            rename(Path(partial), path)
        finally:
            Path(partial).unlink(missing_ok=True)


def check_free(path: Path, *, overwrite: bool) -> None:
    if path.exists() and not (overwrite and path.is_file()):
        raise InvalidInputError(f"{path} exists; choose another name, or pass --overwrite")


def write_whole(path: Path, data: bytes) -> None:
    private_folder(path.parent)
    with whole_file(path) as file:
        file.write(data)


def private_folder(path: Path) -> None:
    with explained(f"make the folder {path}"):
        if not path.is_dir():
            private_folder(path.parent)
            path.mkdir(0o700, exist_ok=True)
            _sync_folder(path.parent)


def rename(source: Path, target: Path) -> None:
    os.replace(source, target)
    _sync_folder(target.parent)


def _sync_folder(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
