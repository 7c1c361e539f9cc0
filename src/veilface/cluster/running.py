"""Starting the server whose folder this is."""

from pathlib import Path

from veilface.cluster.authority.process import start_authority
from veilface.cluster.membership.cards import AuthorityCard, Card, NodeCard
from veilface.cluster.membership.party import Party
from veilface.cluster.network import Network
from veilface.cluster.node.process import start_node
from veilface.core.errors import InvalidInputError
from veilface.wire.sockets import Address


def start(folder: Path, role: str, listen: str | None) -> tuple[Network, Address]:
    """It runs in background threads. Nothing needs saving, so the process may simply be ended."""
    network = Network(Party.open(folder))
    card = network.own
    if role == "node" and isinstance(card, NodeCard):
        return network, start_node(network, card, listen)
    if role == "authority" and isinstance(card, AuthorityCard):
        return network, start_authority(network, card, listen)
    raise InvalidInputError(f"{folder} is the folder of {card.label}, which is no {role}")


def published_port(card: Card) -> int:
    assert isinstance(card, NodeCard | AuthorityCard)
    return Address.parse(card.addresses[0]).port
