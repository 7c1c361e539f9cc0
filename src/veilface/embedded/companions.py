"""Stores that live beside a gallery's own, such as the service's, and are backed up with it."""

from collections.abc import Sequence
from contextlib import ExitStack

import sqlalchemy as sa

from veilface.embedded.layout import Layout
from veilface.storage.database import Database, key_batches
from veilface.storage.files import explained, rename
from veilface.storage.lock import FolderLock
from veilface.storage.sealing import SealingKey


class Companion:
    """Its transactions take turns, between threads and between processes.

    A row with a column `about` is deleted when the name that it is about is forgotten.
    """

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

    def about(self, name: str) -> bytes:
        return self.key.derive(f"about\0{name}")

    def forget(self, names: Sequence[str]) -> None:
        tables, gone = sa.MetaData(), 0
        with self.database.transaction(durable=True) as connection:
            tables.reflect(connection)
            for table in (table for table in tables.sorted_tables if "about" in table.c):
                for keys in key_batches([*map(self.about, names)]):
                    doomed = table.delete().where(table.c.about.in_(keys["keys"]))
                    gone += connection.execute(doomed).rowcount
        if gone:
            self.database.scrub()

    def close(self) -> None:
        self._turn.close()
        self.database.close()
