"""The cluster file: who belongs, and by what rules. Only the operator's key can change it."""

import json
from collections import Counter
from itertools import pairwise
from typing import Any, Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from veilface.cluster.membership.cards import (
    AuthorityCard,
    Card,
    EdgeCard,
    NodeCard,
    from_json,
    to_json,
)
from veilface.core.errors import ForbiddenError, InvalidInputError
from veilface.core.methods import METHODS
from veilface.core.settings import Settings

PATIENCE_SECONDS = 0.7
REFRESH_HOURS = 24


class OperatorKey(msgspec.Struct, frozen=True):
    public: bytes
    vouched: bytes  # Signed by the key before it; the first has nothing here.


class Charter(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    cluster: bytes  # Its id, which is also its first epoch.
    serial: int
    operators: tuple[OperatorKey, ...]  # The last one signs.
    f: int  # So many nodes learn nothing, and 2f+1 answer.
    refresh_hours: float  # 0 is never.
    patience_seconds: float
    settings: Settings
    members: tuple[Card, ...]

    def __post_init__(self) -> None:
        if not METHODS[self.settings.method].on_nodes:
            raise InvalidInputError(f"the method {self.settings.method} runs only embedded")
        if self.f not in (1, 2, 3) or not self.operators:
            raise InvalidInputError("a quorum is 3, 5 or 7 nodes")
        if len(self.nodes) < self.quorum:
            raise InvalidInputError(
                f"a quorum takes {self.quorum} nodes, and there would be {len(self.nodes)}"
            )
        if not any(isinstance(card, AuthorityCard) for card in self.members):
            raise InvalidInputError("a cluster needs an authority's card")
        for label, count in Counter(card.label for card in self.members).items():
            if count > 1:
                raise InvalidInputError(f"there are two cards for {label}")
        if len({card.certificate for card in self.members}) < len(self.members):
            raise InvalidInputError("two parties have the same key; each must make its own")
        addresses = [*self.authority.addresses, *(card.address for card in self.nodes.values())]
        if len(set(addresses)) < len(addresses):
            raise InvalidInputError("two servers have the same address")
        if not (0.05 <= self.patience_seconds <= 60 and 0 <= self.refresh_hours < 1e6):
            raise InvalidInputError("patience is 0.05 to 60 seconds, and hours cannot be negative")

    @property
    def quorum(self) -> int:
        return 2 * self.f + 1

    @property
    def authority(self) -> AuthorityCard:
        return next(card for card in self.members if isinstance(card, AuthorityCard))

    @property
    def nodes(self) -> dict[int, NodeCard]:
        cards = [card for card in self.members if isinstance(card, NodeCard)]
        return {card.id: card for card in sorted(cards, key=lambda card: card.id)}

    @property
    def edges(self) -> list[EdgeCard]:
        return [card for card in self.members if isinstance(card, EdgeCard)]

    def follows(self, known: "Charter") -> bool:
        """Whether this is a later file of the same cluster. Raise if it is another's."""
        if self.cluster != known.cluster:
            raise ForbiddenError("this is the file of another cluster")
        if self.serial <= known.serial:
            return False
        if self.operators[: len(known.operators)] != known.operators:
            raise ForbiddenError("the cluster file is not signed by this cluster's operator")
        return True


class _Signed(msgspec.Struct):
    charter: dict[str, Any]
    signature: bytes


def sign(charter: Charter, key: Ed25519PrivateKey) -> bytes:
    fields = msgspec.json.decode(msgspec.json.encode(charter, enc_hook=lambda n: n.item()))
    return to_json(_Signed(fields, key.sign(_canonical(fields))))


def vouch(cluster: bytes, old: Ed25519PrivateKey, public: bytes) -> OperatorKey:
    return OperatorKey(public, old.sign(_handover(cluster, public)))


def read_signed(data: bytes) -> Charter:
    """Check that the file is as its own operator signed it. Whose that is, `follows` checks."""
    signed: _Signed = from_json(data, _Signed, "a cluster file")
    text = _canonical(signed.charter)
    charter: Charter = from_json(text.partition(b"\n")[2], Charter, "a cluster file")
    try:
        for old, new in pairwise(charter.operators):
            key = Ed25519PublicKey.from_public_bytes(old.public)
            key.verify(new.vouched, _handover(charter.cluster, new.public))
        Ed25519PublicKey.from_public_bytes(charter.operators[-1].public).verify(
            signed.signature, text
        )
    except (InvalidSignature, ValueError):
        raise ForbiddenError("the cluster file was changed after it was signed") from None
    return charter


def _canonical(fields: dict[str, Any]) -> bytes:
    """Neither spacing nor line endings matter to the signature."""
    return b"veilface cluster file\n" + json.dumps(fields, sort_keys=True).encode()


def _handover(cluster: bytes, public: bytes) -> bytes:
    return b"veilface operator\n" + cluster + public
