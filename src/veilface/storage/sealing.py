"""A party's secret key, and authenticated encryption under it."""

import hmac
import os
from pathlib import Path
from typing import Self

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from veilface.core.errors import StorageError
from veilface.storage.files import explained, write_whole

_KEY_BYTES = 32
_NONCE_BYTES = 12


class SealingKey:
    """Each use derives a key of its own from the one secret."""

    def __init__(self, secret: bytes) -> None:
        self.secret = secret
        self._cipher = AESGCM(self.derive("sealing"))

    @classmethod
    def generate(cls) -> Self:
        return cls(os.urandom(_KEY_BYTES))

    @classmethod
    def load(cls, path: Path) -> Self:
        with explained(f"read the key file {path}"):
            secret = path.read_bytes() if path.exists() else b""
        if len(secret) != _KEY_BYTES:
            raise StorageError(
                f"the key file {path} is missing or damaged; "
                "bring it back from a backup with `veilface restore FILE`"
            )
        return cls(secret)

    def save(self, path: Path) -> None:
        write_whole(path, self.secret)

    def derive(self, use: str) -> bytes:
        return hmac.digest(self.secret, use.encode(), "sha256")

    def seal(self, data: bytes, context: bytes) -> bytes:
        """Encrypt `data`, so that it opens only with this key and the same `context`."""
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, data, context)

    def unseal(self, sealed: bytes, context: bytes, what: str) -> bytes:
        try:
            view = memoryview(sealed)
            return self._cipher.decrypt(view[:_NONCE_BYTES], view[_NONCE_BYTES:], context)
        except (InvalidTag, ValueError, TypeError):
            raise StorageError(
                f"{what} are damaged, or were sealed with another key; restore a backup"
            ) from None
