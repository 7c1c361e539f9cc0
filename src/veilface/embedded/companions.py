"""Stores that live beside a gallery's own, such as the service's, and are backed up with it."""

from contextlib import ExitStack

import sqlalchemy as sa

from veilface.embedded.layout import Layout
from veilface.storage.database import Database
from veilface.storage.files import explained, rename
from veilface.storage.lock import FolderLock
from veilface.storage.sealing import SealingKey


class Companion:
    """Its transactions take turns, between threads and between processes."""

    def __init__(self, layout: Layout, name: str, schema: sa.MetaData) -> None:
        path = layout.database(name)
        self._turn = FolderLock(layout.folder, f"{name}.lock")
        with ExitStack() as undo:
            undo.callback(self._turn.close)
            with self._turn, explained(f"make {path}"):
                if not path.exists():
                    SealingKey.generate().save(layout.key(name))
                    partial = path.with_suffix(".partial")
                    for leftover in path.parent.glob(f"{partial.name}*"):
                        leftover.unlink()
                    Database.create(partial, schema).close()
                    rename(partial, path)
                self.key = SealingKey.load(layout.key(name))
                self.database = Database.open(path)
            undo.pop_all()
        self.database.turn = self._turn

    def close(self) -> None:
        self._turn.close()
        self.database.close()
