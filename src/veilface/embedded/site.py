"""An embedded gallery's authority and stores. Each operation has the folder to itself."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from veilface.authority.desk import Desk, Turns
from veilface.authority.ledger import Ledger
from veilface.authority.limits import Caller
from veilface.core.errors import GalleryNotFoundError, UnavailableError
from veilface.core.methods import METHODS
from veilface.core.settings import Settings
from veilface.embedded.layout import (
    AUTHORITY,
    building,
    holds_gallery,
    moving_marker,
    open_authority,
)
from veilface.embedded.nodes import LocalNodes, create_nodes
from veilface.embedded.vault import LocalVault, create_vault
from veilface.storage.lock import FolderLock
from veilface.storage.sealing import SealingKey

P = ParamSpec("P")
T = TypeVar("T")


def create_site(folder: Path, settings: Settings) -> None:
    with building(folder) as layout:
        key = SealingKey.generate()
        key.save(layout.key(AUTHORITY))
        path = layout.database(AUTHORITY)
        Ledger.create(
            path, key, layout.anchor, settings, gallery=layout.id.encode()
        ).database.close()
        if METHODS[settings.method].on_nodes:
            create_nodes(layout)
        else:
            create_vault(layout)


class LocalSite:
    nodes = "3 nodes, all on this machine"

    def __init__(self, folder: Path, *, moving: bool = False) -> None:
        if not holds_gallery(folder):
            raise GalleryNotFoundError(
                f"there is no gallery in {folder}; make one with `veilface enroll NAME PHOTO`, "
                "or point --gallery at yours"
            )
        self.turn = FolderLock(folder)
        with ExitStack() as undo, self.turn:
            undo.callback(self.turn.close)
            if moving_marker(folder).exists() and not moving:
                raise UnavailableError(
                    f"{folder} is half moved; finish with `veilface cluster move`"
                )
            self.layout, database = open_authority(folder)
            undo.callback(database.close)
            self.turn.watch(self.layout.database(AUTHORITY))
            self.ledger = Ledger(
                database, SealingKey.load(self.layout.key(AUTHORITY)), self.layout.anchor
            )
            self.settings = self.ledger.settings
            kind = LocalNodes if METHODS[self.settings.method].on_nodes else LocalVault
            self.holders = kind(self.layout, self.ledger)
            with suppress(UnavailableError):  # Whatever needs the broken part will say so.
                self.ask(Caller(), Desk.scrub)  # Finishes what a killed process began.
            undo.pop_all()

    def ask(
        self,
        caller: Caller,
        errand: Callable[Concatenate[Desk, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        turns = Turns(self.turn, self.turn, self.turn)
        return errand(Desk(self.ledger, self.holders, turns, caller), *args, **kwargs)

    def quorum(self, stores: int) -> int:
        return stores

    def back_up(self, file: Path, passphrase: str) -> None:
        from veilface.embedded.backup import back_up

        back_up(self, file, passphrase)

    def close(self) -> None:
        self.turn.close()
        self.holders.close()
        self.ledger.database.close()
