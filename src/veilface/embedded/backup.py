"""Backing up an embedded gallery with its keys, and bringing it back."""

import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path

import sqlalchemy as sa

from veilface.authority.anchor import START, Link
from veilface.authority.audit import Event
from veilface.authority.desk import Desk
from veilface.authority.ledger import Ledger
from veilface.authority.limits import Caller
from veilface.core.errors import GalleryExistsError, StorageError
from veilface.embedded.companions import Companion
from veilface.embedded.layout import (
    AUTHORITY,
    Layout,
    building,
    holds_gallery,
    open_authority,
)
from veilface.embedded.site import LocalSite
from veilface.storage.archive import write_archive
from veilface.storage.database import Database
from veilface.storage.files import write_whole
from veilface.storage.lock import locked
from veilface.storage.sealing import SealingKey


def back_up(site: LocalSite, file: Path, passphrase: str) -> None:
    write_archive(file, passphrase, chain(_members(site), companion_members(site.layout)))
    site.ask(Caller(), Desk.note, "backup", "done", None, None)


def companion_members(layout: Layout) -> Iterator[tuple[str, bytes]]:
    for name in layout.companions():
        with closing(Companion(layout, name, sa.MetaData())) as companion:
            yield f"{name}.key", companion.key.secret
            yield f"{name}.db", companion.database.snapshot()


def _members(site: LocalSite) -> Iterator[tuple[str, bytes]]:
    """One moment of the whole gallery. Attempts wait for the copying, not for the encryption."""
    with site.turn:
        for store in site.ask(Caller(), Desk.census).stores:
            if store.problem:
                raise StorageError(f"no backup was made, as {store.name} fails: {store.problem}")
        yield "id", site.layout.id.encode()
        yield "anchor", site.layout.anchor.read().encode()
        for party, database in {
            AUTHORITY: site.ledger.database,
            **site.holders.databases(),
        }.items():
            yield f"{party}.key", SealingKey.load(site.layout.key(party)).secret
            yield f"{party}.db", database.snapshot()


def restore(members: dict[str, bytes], folder: Path) -> None:
    """This never overwrites a gallery. One that has lost its keys gets only those."""
    if holds_gallery(folder):
        _restore_keys(members, folder)
        return
    with building(folder) as layout:
        _save_keys(members, layout)
        layout.anchor.write(Link.decode(members["anchor"]))
        for party in _parties(members):
            write_whole(layout.database(party), members[f"{party}.db"])
        with closing(Database.open(layout.database(AUTHORITY))) as database:
            ledger = Ledger(database, SealingKey(members[f"{AUTHORITY}.key"]), layout.anchor)
            with ledger.audited(Caller().edge, durable=True) as (_, events):
                database.set_fact("gallery", layout.id.encode())  # The original may live on.
                events.append(Event("restore"))


def _restore_keys(members: dict[str, bytes], folder: Path) -> None:
    occupied = GalleryExistsError(
        f"{folder} already holds a gallery, and restoring never overwrites one; "
        "move it away, or restore to another folder with --gallery"
    )
    with locked(folder):
        try:
            layout, database = open_authority(folder)
        except StorageError:
            raise occupied from None
        with closing(database):
            try:
                ledger = Ledger(database, SealingKey(members[f"{AUTHORITY}.key"]), layout.anchor)
            except StorageError:  # It is another gallery's backup.
                raise occupied from None
            if not _save_keys(members, layout) and _is_anchored(layout):
                raise occupied
            if not _is_anchored(layout):
                same_trail = members["id"] == layout.id.encode()
                layout.anchor.write(Link.decode(members["anchor"]) if same_trail else START)
            ledger.record(Caller().edge, Event("restore", "keys"), durable=True)


def _parties(members: dict[str, bytes]) -> list[str]:
    return [found[1] for name in members if (found := re.fullmatch(r"([\w-]+)\.db", name))]


def _save_keys(members: dict[str, bytes], layout: Layout) -> bool:
    """Return whether any was missing or wrong."""
    lost = [
        party
        for party in _parties(members)
        if _secret(layout.key(party)) != members[f"{party}.key"]
    ]
    for party in lost:
        SealingKey(members[f"{party}.key"]).save(layout.key(party))
    return bool(lost)


def _secret(path: Path) -> bytes | None:
    try:
        return SealingKey.load(path).secret
    except StorageError:
        return None


def _is_anchored(layout: Layout) -> bool:
    try:
        layout.anchor.read()
    except StorageError:
        return False
    return True
