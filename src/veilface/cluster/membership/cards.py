"""A card is what a party tells the operator about itself. Nothing on it is secret."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any

import msgspec
from cryptography import x509

from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name
from veilface.storage.files import explained
from veilface.vaults.shared.ring import NODE_IDS
from veilface.wire.sockets import Address

MAX_FILE = 1 << 22


class _Card(
    msgspec.Struct, frozen=True, tag_field="role", kw_only=True, forbid_unknown_fields=True
):
    certificate: bytes

    def __post_init__(self) -> None:
        x509.load_der_x509_certificate(self.certificate)

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.certificate)


class NodeCard(_Card, frozen=True, tag="node"):
    id: int
    address: str

    def __post_init__(self) -> None:
        super().__post_init__()
        Address.parse(self.address)
        if self.id not in NODE_IDS:
            raise InvalidInputError(f"node ids run from 1 to 15; {self.id} is not one")

    @property
    def label(self) -> str:
        return f"node {self.id}"

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.address,)


class AuthorityCard(_Card, frozen=True, tag="authority"):
    addresses: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]  # One for each process.

    def __post_init__(self) -> None:
        super().__post_init__()
        for address in self.addresses:
            Address.parse(address)

    @property
    def label(self) -> str:
        return "the authority"


class EdgeCard(_Card, frozen=True, tag="edge"):
    """The operator fills in the rights, whatever the edge's own card says."""

    name: str
    resources: tuple[str, ...] = ()  # Where it may authenticate.
    anywhere: bool = False  # Also for any other resource, and for none.
    admin: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if "/" in self.name or clean_name(self.name, "name of an edge") != self.name:
            raise InvalidInputError("an edge's name has no slash, and no spaces around it")

    @property
    def label(self) -> str:
        return f"edge {self.name}"

    def may_authenticate(self, resource: object) -> bool:
        return self.anywhere or resource in self.resources


Card = NodeCard | AuthorityCard | EdgeCard


def describe(card: Card) -> str:
    """For comparing with what the party's own machine has printed."""
    where = "" if isinstance(card, EdgeCard) else f" at {', '.join(card.addresses)}"
    return f"{card.label}{where}, with the key {card.fingerprint}"


def fingerprint(public: bytes) -> str:
    return hashlib.sha256(public).hexdigest()[:32]


def to_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def from_json(data: bytes, kind: Any, what: str) -> Any:
    """`json` reads the text, since it takes the encodings that shells and editors save."""
    try:
        return msgspec.convert(json.loads(data), kind)
    except (ValueError, msgspec.ValidationError, RecursionError, x509.InvalidVersion) as error:
        raise InvalidInputError(f"this is not {what}: {str(error)[:200]}") from None


def read_file(path: Path) -> bytes:
    with explained(f"read {path}"), path.open("rb") as file:
        data = file.read(MAX_FILE + 1)
    if len(data) > MAX_FILE:
        raise InvalidInputError(f"{path} is over {MAX_FILE >> 20} MB, unlike any file of a cluster")
    return data


def read_card(path: Path) -> Card:
    card: Card = from_json(read_file(path), Card, f"a card ({path})")
    return card
