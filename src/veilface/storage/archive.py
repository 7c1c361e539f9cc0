"""Named files in one archive, under a passphrase.

The file is a line of magic, a salt for scrypt, and a tar archive in Cobblestone-256
(C2SP chunked encryption), which detects any change and any cut.
"""

import io
import os
import tarfile
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from cryptography.cobblestone import Cobblestone256Decryptor, Cobblestone256Encryptor
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from veilface.core.errors import InvalidInputError
from veilface.storage.files import explained, whole_file

MIN_PASSPHRASE = 8
_MAGIC = b"veilface backup 1\n"
_SALT_BYTES = 16
_CHUNK = 1 << 20


def write_archive(path: Path, passphrase: str, members: Iterable[tuple[str, bytes]]) -> None:
    if len(passphrase) < MIN_PASSPHRASE:
        raise InvalidInputError(f"the passphrase needs at least {MIN_PASSPHRASE} characters")
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w") as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    plain.seek(0)
    salt = os.urandom(_SALT_BYTES)
    encryptor = Cobblestone256Encryptor(_key(passphrase, salt), _MAGIC)
    with whole_file(path) as file:
        file.write(_MAGIC + salt)
        while chunk := plain.read(_CHUNK):
            file.write(encryptor.update(chunk))
        file.write(encryptor.finalize())


def read_archive(path: Path, passphrase: str) -> dict[str, bytes]:
    """Nothing is returned, or even parsed, unless the whole file is authentic."""
    plain = io.BytesIO()
    with explained(f"read {path}"), path.open("rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise InvalidInputError(f"{path} is not a backup that this veilface can read")
        decryptor = Cobblestone256Decryptor(_key(passphrase, file.read(_SALT_BYTES)), _MAGIC)
        try:
            while chunk := file.read(_CHUNK):
                plain.write(decryptor.update(chunk))
            plain.write(decryptor.finalize())
        except InvalidTag:
            raise InvalidInputError(f"the passphrase is wrong, or {path} is damaged") from None
    plain.seek(0)
    with tarfile.open(fileobj=plain, mode="r:") as archive:
        return {item.name: data.read() for item in archive if (data := archive.extractfile(item))}


def _key(passphrase: str, salt: bytes) -> bytes:
    text = unicodedata.normalize("NFC", passphrase).encode(errors="surrogatepass")
    return Scrypt(salt, length=32, n=1 << 17, r=8, p=1).derive(text)
