"""What only the holder of the operator's key can do: sign the next cluster file."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import structs

from veilface.cluster.membership.cards import Card, EdgeCard
from veilface.cluster.membership.charter import Charter, sign, vouch
from veilface.cluster.membership.party import Party
from veilface.cluster.network import Gossip, Network
from veilface.core.errors import ForbiddenError, InvalidInputError, UnavailableError
from veilface.core.policy import Policy
from veilface.storage.lock import locked
from veilface.storage.sealing import SealingKey


class Published(NamedTuple):
    serial: int
    unreached: list[str]  # They learn it from the others, if their own key is still in it.


def new_operator_key(party: Party) -> Ed25519PrivateKey:
    key = Ed25519PrivateKey.generate()
    SealingKey(key.private_bytes_raw()).save(
        party.operator_key(key.public_key().public_bytes_raw())
    )
    return key


class Operator:
    def __init__(self, network: Network) -> None:
        self._network = network
        self._party = network.party

    def add(self, card: Card) -> Published:
        return self._amend_members(lambda members: [*members, card])

    def replace(self, card: Card) -> Published:
        """Give a party its new key or address. An edge keeps its rights."""

        def renewed(members: Sequence[Card]) -> list[Card]:
            old, new = _find(members, card.label), card
            if isinstance(old, EdgeCard):
                new = structs.replace(old, certificate=card.certificate)
            return [new if member is old else member for member in members]

        return self._amend_members(renewed)

    def remove(self, label: str) -> Published:
        if label == self._network.own.label:
            raise InvalidInputError("the operator cannot remove its own edge")
        return self._amend_members(lambda all_: [m for m in all_ if m is not _find(all_, label)])

    def configure(self, **fields: float) -> Published:
        return self._amend(lambda charter: structs.replace(charter, **fields))

    def set_policy(self, policy: Policy) -> Published:
        return self._amend(
            lambda old: structs.replace(old, settings=replace(old.settings, policy=policy))
        )

    def rotate_key(self) -> Published:
        """The old key vouches for the new, so that a party that was away can follow."""

        def handed_over(charter: Charter) -> Charter:
            old = operator_key(self._party, charter)
            public = new_operator_key(self._party).public_key().public_bytes_raw()
            successor = vouch(charter.cluster, old, public)
            return structs.replace(charter, operators=(*charter.operators, successor))

        published = self._amend(handed_over)
        for retired in self._network.charter.operators[:-1]:
            self._party.operator_key(retired.public).unlink(missing_ok=True)
        return published

    def _amend_members(self, change: Callable[[Sequence[Card]], Sequence[Card]]) -> Published:
        return self._amend(lambda old: structs.replace(old, members=tuple(change(old.members))))

    def _amend(self, change: Callable[[Charter], Charter]) -> Published:
        """It is stored here first, and delivered over the links that the file before it pins."""
        network = self._network
        operator_key(self._party, network.charter)
        with locked(self._party.layout.folder, "operator.lock"):
            network.learn()
            charter = structs.replace(change(network.charter), serial=network.charter.serial + 1)
            signed = sign(charter, operator_key(self._party, charter))
            self._party.trust(signed)
            links = {f"{link.name} at {link.address}": link for link in network.servers()}
            told, unreached = network.each_of(links, lambda link: link.call(Gossip.receive, signed))
            network.reload()
        if not told:
            raise UnavailableError(
                "the new cluster file is signed, but no server could be given it; hand it over "
                "with `veilface cluster file` and `veilface cluster join`"
            )
        return Published(charter.serial, list(unreached))


def operator_key(party: Party, charter: Charter) -> Ed25519PrivateKey:
    path = party.operator_key(charter.operators[-1].public)
    if not path.exists():
        raise ForbiddenError(f"this takes the operator's key, which {party.layout.folder} lacks")
    return Ed25519PrivateKey.from_private_bytes(SealingKey.load(path).secret)


def _find(members: Sequence[Card], label: str) -> Card:
    for member in members:
        if member.label == label:
            return member
    raise InvalidInputError(f"the cluster has no {label}; `veilface cluster status` lists them")
