"""One party's folder. Its keys, and the cluster file that it trusts, lie outside it."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import msgspec

from veilface.cluster.membership.cards import (
    Card,
    EdgeCard,
    fingerprint,
    from_json,
    read_file,
    to_json,
)
from veilface.cluster.membership.charter import Charter, read_signed
from veilface.core.errors import ForbiddenError, GalleryNotFoundError, StorageError
from veilface.embedded.layout import SERVER, Layout, checked_id, party_marker, stores_in
from veilface.storage.engines import Place
from veilface.storage.files import write_whole
from veilface.storage.lock import locked
from veilface.wire.tls import new_identity


class Profile(msgspec.Struct, frozen=True):
    card: Card  # The latest that it made, which the operator may not have admitted yet.
    database: str | None = None  # A URL; otherwise it has SQLite, in its folder.


class Party:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.file = layout.keys / "cluster.json"
        self._profile = layout.keys / "profile.json"

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not party_marker(folder).exists():
            raise GalleryNotFoundError(
                f"{folder} belongs to no cluster; point --gallery at a party's folder, or start "
                "with `veilface cluster up` or `veilface cluster card`"
            )
        marker = party_marker(folder)
        party = cls(Layout(folder, stores_in(folder), checked_id(read_file(marker), str(marker))))
        if not party._profile.exists():
            raise StorageError(
                f"the keys in {party.layout.keys} are missing; restore this party's backup to a "
                "new folder with `veilface restore FILE`"
            )
        return party

    @property
    def profile(self) -> Profile:
        found: Profile = from_json(
            read_file(self._profile), Profile, f"a profile ({self._profile})"
        )
        return found

    @property
    def database(self) -> Place:
        return self.profile.database or self.layout.database(SERVER)

    def save(self, profile: Profile) -> None:
        write_whole(self._profile, to_json(profile))

    def mark(self) -> None:
        """From now on the folder is a party's."""
        write_whole(self.layout.stores / party_marker(Path()).name, self.layout.id.encode())

    def new_card(self, make: Callable[[bytes], Card], database: str | None) -> Card:
        """Make a key. The one that the cluster file pins stays in use until this is admitted."""
        certificate, secret = new_identity()
        card = make(certificate)
        write_whole(self.identity(card), secret)
        self.save(Profile(card, database))
        return card

    def identity(self, card: Card) -> Path:
        return self.layout.keys / f"identity-{card.fingerprint}.pem"

    def operator_key(self, public: bytes) -> Path:
        return self.layout.keys / f"operator-{fingerprint(public)}.key"

    def card_in(self, charter: Charter) -> Card | None:
        """Its own card, as the operator signed it."""
        label = self.profile.card.label
        own = (c for c in charter.members if c.label == label and self.identity(c).exists())
        return next(own, None)

    def signed(self) -> bytes:
        if not self.file.exists():
            kind = "an edge" if isinstance(self.profile.card, EdgeCard) else "a server"
            raise GalleryNotFoundError(
                f"{self.layout.folder} is {kind} that has joined no cluster yet; give its card to "
                "the operator, and run `veilface cluster join FILE` with the file you get back"
            )
        return read_file(self.file)

    def trust(self, signed: bytes, *, joining: bool = False) -> bool:
        """Keep this cluster file if it is the first or a later one, and return whether it is."""
        charter = read_signed(signed)
        with locked(self.layout.folder, "cluster.lock"):
            own = self.card_in(charter)
            if joining and own is None:
                raise ForbiddenError(
                    f"this file does not hold the key of {self.profile.card.label} in "
                    f"{self.layout.folder}; give the operator its card first"
                )
            if self.file.exists() and not charter.follows(read_signed(self.signed())):
                return False
            write_whole(self.file, signed)
            if own:
                wanted = {self.identity(own), self.identity(self.profile.card)}
                for retired in set(self.layout.keys.glob("identity-*.pem")) - wanted:
                    retired.unlink()
        return True
