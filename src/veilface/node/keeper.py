"""A node's copy of the seed that secure-knn's nodes have in common."""

import os

import sqlalchemy as sa

from veilface.core.errors import ProtocolError, StorageError
from veilface.node.schema import blocks
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey
from veilface.vaults.shared.randomness import KEY_BYTES


class SeedKeeper:
    def __init__(self, database: Database, key: SealingKey) -> None:
        self._database = database
        self._key = key
        self._proposal = os.urandom(KEY_BYTES)  # Stands in until the nodes have settled on one.

    def seed(self) -> bytes:
        stored = self._stored()
        if not stored and self.in_use():
            raise StorageError(f"{self._database.name} has lost its key; restore a backup")
        return stored or self._proposal

    def adopt(self, seed: bytes) -> None:
        if seed != (stored := self._stored()):
            if stored and self.in_use():
                raise ProtocolError("the nodes hold different keys; restore a backup")
            with self._database.transaction(durable=True):
                self._database.set_fact("seed", self._key.seal(seed, b"seed"))

    def in_use(self) -> bool:
        with self._database.transaction() as connection:
            return connection.scalar(sa.select(blocks.c.number).limit(1)) is not None

    def _stored(self) -> bytes:
        with self._database.transaction():
            sealed = self._database.fact("seed", b"")
        return sealed and self._key.unseal(sealed, b"seed", "the node's keys")
