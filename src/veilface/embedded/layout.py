"""Where an embedded gallery keeps its files, and how they come into being."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from veilface.authority.anchor import Anchor
from veilface.core.errors import GalleryExistsError, InvalidInputError, StorageError
from veilface.core.folders import keys_folder
from veilface.storage.database import Database
from veilface.storage.files import explained, private_folder, rename
from veilface.storage.lock import locked

NODES = (1, 2, 3)
AUTHORITY = "authority"
VAULT = "vault"
SERVER = "server"  # The store of a cluster's node or authority.
PARTIES = (AUTHORITY, VAULT, SERVER, *(f"node-{node}" for node in NODES))


@dataclass(frozen=True, slots=True)
class Layout:
    folder: Path
    stores: Path
    id: str  # Names the folder of keys, so that the gallery's own can move.

    @property
    def keys(self) -> Path:
        return keys_folder() / self.id

    @property
    def anchor(self) -> Anchor:
        return Anchor(self.keys, self.stores)

    def database(self, party: str) -> Path:
        return self.stores / f"{party}.db"

    def key(self, party: str) -> Path:
        return self.keys / f"{party}.key"

    def companions(self) -> list[str]:
        return sorted({path.stem for path in self.stores.glob("*.db")}.difference(PARTIES))


def stores_in(folder: Path) -> Path:
    return folder / "stores"


def holds_gallery(folder: Path) -> bool:
    with explained(f"look into {folder}"):
        return stores_in(folder).exists()


def party_marker(folder: Path) -> Path:
    """It holds the id of a folder that belongs to a cluster."""
    return stores_in(folder) / "party"


def moving_marker(folder: Path) -> Path:
    return stores_in(folder) / "moving"


def is_embedded(folder: Path) -> bool:
    """A folder that has yet to move its gallery to its cluster still is."""
    with explained(f"look into {folder}"):
        return not party_marker(folder).exists() or (stores_in(folder) / f"{AUTHORITY}.db").exists()


def checked_id(stored: bytes, where: str) -> str:
    if not re.fullmatch(b"[0-9a-f]{32}", stored):
        raise StorageError(f"{where} is damaged: its id is not one; restore a backup")
    return stored.decode()


def open_authority(folder: Path) -> tuple[Layout, Database]:
    """The authority's database says where the keys are."""
    database = Database.open(stores_in(folder) / f"{AUTHORITY}.db")
    try:
        with database.transaction():
            gallery_id = checked_id(database.fact("gallery"), database.name)
    except StorageError:
        database.close()
        raise
    return Layout(folder, stores_in(folder), gallery_id), database


@contextmanager
def building(folder: Path) -> Iterator[Layout]:
    """Give a place to build a gallery in. It appears whole, by one rename, or not at all."""
    if keys_folder().resolve().is_relative_to(folder.resolve()):
        raise InvalidInputError(
            f"{folder} would hold its own keys, kept in {keys_folder()}; choose another folder"
        )
    private_folder(folder)
    with locked(folder), explained(f"make a gallery in {folder}"):
        if holds_gallery(folder):
            raise GalleryExistsError(f"{folder} already holds a gallery; choose another folder")
        layout = Layout(folder, folder / ".stores.partial", secrets.token_hex(16))
        shutil.rmtree(layout.stores, ignore_errors=True)  # Left by a killed process.
        try:
            private_folder(layout.stores)
            yield layout
        except BaseException:
            shutil.rmtree(layout.stores, ignore_errors=True)
            shutil.rmtree(layout.keys, ignore_errors=True)
            raise
        rename(layout.stores, stores_in(folder))
