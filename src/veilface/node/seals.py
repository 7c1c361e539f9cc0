"""Shares are sealed under their epoch, and pass into the next one as they are opened."""

import struct
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilface.core.errors import StorageError
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey
from veilface.vaults.scheme import Scheme
from veilface.vaults.shared import refresh
from veilface.wire.rounds import Array

NO_RECORD = np.void(bytes(16))
_EPOCHS = struct.Struct("16s16s")


class Refresh(NamedTuple):
    """It is only prepared while the store is in `old`, and under way once that is in `new`."""

    old: bytes
    new: bytes
    terms: Array


class Seals:
    def __init__(self, database: Database, key: SealingKey, node: int, scheme: Scheme) -> None:
        self._database = database
        self._key = key
        self._node = node
        self._scheme = scheme
        self.load()

    def load(self) -> None:
        with self._database.transaction():
            self.epoch, sealed = self._database.fact("epoch"), self._database.fact("refresh", b"")
        self.refresh = None
        if sealed:
            data = self._key.unseal(sealed, b"refresh", f"node {self._node}'s seeds")
            terms = np.frombuffer(data, refresh.TERMS, offset=_EPOCHS.size)
            old, new = _EPOCHS.unpack_from(data)
            self.refresh = Refresh(old, new, terms)

    def save(self, epoch: bytes, next_step: Refresh | None) -> None:
        """Within a durable transaction; `load` follows it."""
        sealed = b""
        if next_step:
            data = _EPOCHS.pack(next_step.old, next_step.new) + next_step.terms.tobytes()
            sealed = self._key.seal(data, b"refresh")
        self._database.set_fact("epoch", epoch)
        self._database.set_fact("refresh", sealed)

    @property
    def turning(self) -> bool:
        """Whether some shares may still be stored as they were in the epoch before."""
        return self.refresh is not None and self.refresh.new == self.epoch

    def seal(self, shares: Array, context: bytes) -> bytes:
        """They open only on this node, in this epoch, and with this context."""
        return self._key.seal(shares.tobytes(), self._bound(self.epoch, context))

    def open(self, sealed: bytes, context: bytes, records: NDArray[np.void]) -> Array:
        if self.refresh and self.turning:
            with suppress(StorageError):
                old = self._open(sealed, self._bound(self.refresh.old, context))
                mask = refresh.mask(self.refresh.terms, records, len(old))
                mask[:, records == NO_RECORD] = 0
                return old + mask
        return self._open(sealed, self._bound(self.epoch, context))

    def _open(self, sealed: bytes, context: bytes) -> Array:
        data = self._key.unseal(sealed, context, f"node {self._node}'s shares")
        return np.frombuffer(data, self._scheme.dtype).reshape(self._scheme.rows, -1)

    def _bound(self, epoch: bytes, context: bytes) -> bytes:
        return bytes([self._node]) + epoch + context
