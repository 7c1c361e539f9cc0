"""The audit chain's latest link, kept outside the gallery folder so that a cut trail shows."""

import struct
from pathlib import Path
from typing import NamedTuple

from veilface.core.errors import StorageError
from veilface.storage.files import explained, write_whole

_LAYOUT = struct.Struct("<q32s")


class Link(NamedTuple):
    number: int
    mac: bytes

    def encode(self) -> bytes:
        return _LAYOUT.pack(*self)

    @classmethod
    def decode(cls, data: bytes) -> "Link":
        return cls(*_LAYOUT.unpack(data))


START = Link(0, bytes(32))


class Anchor:
    """One for each copy of the gallery, so that using a copy cannot upset the original.

    A copy is known by its folder's inode, which a move or a link keeps. One that is new starts
    from the furthest link that any other has seen.
    """

    def __init__(self, keys: Path, stores: Path) -> None:
        self._path = keys / f"anchor-{stores.stat().st_ino}"

    def read(self) -> Link:
        with explained(f"read the audit anchor {self._path}"):
            try:
                stored = [self._path.read_bytes()]
            except FileNotFoundError:
                stored = [path.read_bytes() for path in self._path.parent.glob("anchor-*")]
        links = [Link.decode(data) for data in stored if len(data) == _LAYOUT.size]
        if not links:
            raise StorageError(
                f"the audit anchor {self._path} is missing or damaged; "
                "bring it back from a backup with `veilface restore FILE`"
            )
        return max(links)

    def write(self, link: Link) -> None:
        """Overwriting in place is quick, and needs no free space."""
        with explained(f"write the audit anchor {self._path}"):
            try:
                with self._path.open("r+b", buffering=0) as file:
                    file.write(link.encode())
            except FileNotFoundError:
                write_whole(self._path, link.encode())
