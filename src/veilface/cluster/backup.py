"""Backing up one party of a cluster, and bringing back any backup."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

import sqlalchemy as sa
from msgspec import structs

from veilface.authority.anchor import Link
from veilface.authority.audit import Event
from veilface.authority.ledger import Ledger
from veilface.authority.limits import Caller
from veilface.authority.schema import schema as authority_schema
from veilface.cluster.membership.cards import AuthorityCard, EdgeCard
from veilface.cluster.membership.party import Party
from veilface.core.errors import InvalidInputError, StorageError
from veilface.embedded import backup as embedded
from veilface.embedded.layout import SERVER, building
from veilface.node.schema import schema as node_schema
from veilface.storage.archive import read_archive, write_archive
from veilface.storage.database import Database
from veilface.storage.engines import MEMORY
from veilface.storage.files import write_whole
from veilface.storage.sealing import SealingKey

_STORE = f"{SERVER}.db"
_KEY_FILE = re.compile(r"[\w-]+\.(key|pem|json)")


def back_up_party(party: Party, file: Path, passphrase: str) -> None:
    """Its server may go on running."""
    write_archive(
        file, passphrase, chain(_members(party), embedded.companion_members(party.layout))
    )


def restore(file: Path, folder: Path, passphrase: str, database: str | None = None) -> None:
    """A party goes to a new folder. If its PostgreSQL database is still there, that is kept."""
    members = read_archive(file, passphrase)
    if "profile.json" not in members:
        if database:
            raise InvalidInputError("only a cluster's node or authority takes a database URL")
        return embedded.restore(members, folder)
    with building(folder) as layout:
        for name, data in members.items():
            if _KEY_FILE.fullmatch(name):
                write_whole(layout.keys / name, data)
            elif re.fullmatch(r"[\w-]+\.db", name):
                write_whole(layout.stores / name, data)
        party = Party(layout)
        if _STORE in members:
            party.save(structs.replace(party.profile, database=database or party.profile.database))
            _restore_store(party, members)
        party.mark()
    return None


def _members(party: Party) -> Iterator[tuple[str, bytes]]:
    layout, card = party.layout, party.profile.card
    for path in layout.keys.iterdir():
        if _KEY_FILE.fullmatch(path.name) and path.stem not in layout.companions():
            yield path.name, path.read_bytes()
    if isinstance(card, EdgeCard):
        return
    party.signed()
    if isinstance(card, AuthorityCard):
        yield (
            "anchor",
            layout.anchor.read().encode(),
        )  # First, so that it is not ahead of the trail.
    with closing(Database.open(party.database)) as database:
        copy = database.copy_to(MEMORY, _schema(party))
    with closing(copy):
        with copy.transaction():
            if copy.fact("refresh", b""):  # Its seeds would link two epochs for good.
                raise StorageError(
                    "no backup was made, as a refresh is not finished; try again shortly, "
                    "or finish it with `veilface cluster refresh`"
                )
        yield _STORE, copy.snapshot()


def _restore_store(party: Party, members: dict[str, bytes]) -> None:
    layout, url = party.layout, party.profile.database
    file = layout.database(SERVER).rename(layout.stores / "saved")
    with closing(Database.open(file)) as saved:
        if not (url and _is_same(saved, url)):
            saved.copy_to(party.database, _schema(party)).close()
    file.unlink()
    if "anchor" in members:
        layout.anchor.write(Link.decode(members["anchor"]))
        with closing(Database.open(party.database)) as database:
            ledger = Ledger(database, SealingKey.load(layout.key(SERVER)), layout.anchor)
            ledger.record(Caller().edge, Event("restore"), durable=True)


def _is_same(saved: Database, url: str) -> bool:
    with (
        suppress(StorageError),
        closing(Database.open(url)) as live,
        live.transaction(),
        saved.transaction(),
    ):
        return live.fact("owner") == saved.fact("owner")
    return False


def _schema(party: Party) -> sa.MetaData:
    return authority_schema if isinstance(party.profile.card, AuthorityCard) else node_schema
