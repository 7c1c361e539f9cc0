"""From nothing to a cluster: parties make cards, the operator signs, and the parties join."""

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from msgspec import structs

from veilface.authority.ledger import Ledger
from veilface.cluster.edge.operating import new_operator_key
from veilface.cluster.membership.cards import AuthorityCard, Card, EdgeCard, NodeCard
from veilface.cluster.membership.charter import (
    PATIENCE_SECONDS,
    REFRESH_HOURS,
    Charter,
    OperatorKey,
    read_signed,
    sign,
)
from veilface.cluster.membership.party import Party, Profile
from veilface.core.epochs import next_epoch
from veilface.core.errors import GalleryExistsError, InvalidInputError, StorageError
from veilface.core.settings import Settings
from veilface.embedded.layout import SERVER, building, holds_gallery, party_marker
from veilface.embedded.site import LocalSite
from veilface.node.store import create_store
from veilface.storage.database import Database
from veilface.storage.files import write_whole
from veilface.storage.sealing import SealingKey


def new_party(folder: Path, make: Callable[[bytes], Card], database: str | None = None) -> Card:
    """`make` writes the card around a new certificate. Asking again gives the same card."""
    if party_marker(folder).exists():
        made = Party.open(folder).profile
        if Profile(make(made.card.certificate), database) != made:
            raise GalleryExistsError(
                f"{folder} belongs to {made.card.label}; choose another folder, or give it a "
                "new key and address with `veilface cluster rotate`"
            )
        return made.card
    with building(folder) as layout:
        party = Party(layout)
        card = party.new_card(make, database)
        if database:
            if isinstance(card, EdgeCard):
                raise InvalidInputError("an edge has no database")
            Database(database).close()
        if not isinstance(card, EdgeCard):
            SealingKey.generate().save(layout.key(SERVER))
        party.mark()
    return card


def renew_card(folder: Path, addresses: Sequence[str] = ()) -> Card:
    """A new key, and new addresses if any are given."""
    party = Party.open(folder)
    old, moved = party.profile, dict[str, object]()
    if addresses and isinstance(old.card, AuthorityCard):
        moved = {"addresses": tuple(addresses)}
    elif addresses:
        if not isinstance(old.card, NodeCard) or len(addresses) > 1:
            raise InvalidInputError("a node has one address, and an edge none")
        moved = {"address": addresses[0]}
    return party.new_card(
        lambda certificate: structs.replace(old.card, certificate=certificate, **moved),
        old.database,
    )


def found(
    folder: Path,
    cards: Sequence[Card],
    settings: Callable[[], Settings],
    *,
    quorum: int = 3,
    refresh_hours: float = REFRESH_HOURS,
    patience_seconds: float = PATIENCE_SECONDS,
) -> bytes:
    """Make this folder the operator's, and return the signed cluster file.

    An embedded gallery in it gives the settings, and goes on working until it is moved.
    """
    if quorum % 2 == 0:
        raise InvalidInputError("a quorum is 3, 5 or 7 nodes")
    if edges := [card for card in cards if isinstance(card, EdgeCard)]:
        raise InvalidInputError(
            f"add {edges[0].label} afterwards, with `veilface cluster add-edge`"
        )

    def write(party: Party, chosen: Settings) -> bytes:
        own = party.new_card(
            lambda key: EdgeCard(certificate=key, name="operator", anywhere=True, admin=True), None
        )
        key = new_operator_key(party)
        charter = Charter(
            cluster=next_epoch(),
            serial=1,
            operators=(OperatorKey(key.public_key().public_bytes_raw(), b""),),
            f=quorum // 2,
            refresh_hours=refresh_hours,
            patience_seconds=patience_seconds,
            settings=chosen,
            members=(*cards, own),
        )
        signed = sign(charter, key)
        write_whole(party.file, signed)
        party.mark()
        return signed

    if party_marker(folder).exists():
        raise GalleryExistsError(f"{folder} belongs to a cluster already; choose another folder")
    if holds_gallery(folder):
        with closing(LocalSite(folder)) as site:
            return write(Party(site.layout), site.settings)
    chosen = settings()
    with building(folder) as layout:
        return write(Party(layout), chosen)


def join(folder: Path, signed: bytes) -> Charter:
    """Trust this file, or a later one of the same cluster. A server gets its empty store."""
    party, charter = Party.open(folder), read_signed(signed)
    card = party.card_in(charter)
    if card and not isinstance(card, EdgeCard) and not party.file.exists():
        _create_store(party, card, charter)
    party.trust(signed, joining=True)
    if isinstance(card, NodeCard):
        with suppress(StorageError):  # Only a node whose store is gone gets a new one.
            _create_store(party, card, charter)
    return read_signed(party.signed())


def _create_store(party: Party, card: Card, charter: Charter) -> None:
    """A store that an interrupted `join` has made is kept. Any other party's is refused."""
    place, layout = party.database, party.layout
    with suppress(StorageError), closing(Database.open(place)) as made, made.transaction():
        if made.fact("owner") == layout.id.encode():
            return
    facts = {"epoch": charter.cluster, "owner": layout.id.encode()}
    if isinstance(card, NodeCard):
        create_store(place, **facts)
    else:
        key = SealingKey.load(layout.key(SERVER))
        Ledger.create(place, key, layout.anchor, charter.settings, **facts).database.close()
