"""Putting a node together, and starting it."""

from veilface.cluster.membership.cards import AuthorityCard, Card, EdgeCard, NodeCard
from veilface.cluster.network import Network
from veilface.cluster.node.desk import NodeDesk, Parts
from veilface.cluster.node.donors import Donors
from veilface.cluster.node.following import Follower
from veilface.cluster.node.parcels import Parcels
from veilface.cluster.serving import keep, listening_address, only, serve
from veilface.core.errors import StorageError
from veilface.embedded.layout import SERVER
from veilface.node.node import Node
from veilface.node.store import ShareStore
from veilface.storage.database import Database
from veilface.storage.lock import FolderLock
from veilface.storage.sealing import SealingKey
from veilface.vaults.schemes import scheme_for
from veilface.wire.codec import Call
from veilface.wire.post import Mailroom, Post
from veilface.wire.server import Route
from veilface.wire.sockets import Address

_RETRY_SECONDS = 0.5
_TIDY_SECONDS = 5
_held: list[FolderLock] = []  # For as long as the process lives.


def start_node(network: Network, card: NodeCard, listen: str | None) -> Address:
    layout, settings = network.party.layout, network.charter.settings
    _held.append(FolderLock(layout.folder, patience=1))
    try:
        _held[-1].__enter__()
    except StorageError as error:
        raise StorageError(f"is {card.label} running already? {error}") from None
    key = SealingKey.load(layout.key(SERVER))
    try:
        store = ShareStore(
            Database.open(network.party.database), key, card.id, scheme_for(settings)
        )
        node = Node(card.id, store, settings.policy)
        node.reload()
    except StorageError as error:
        raise StorageError(
            f"{error}. Or, if the other nodes are sound, remove the store and run "
            "`veilface cluster join` again: they give it new shares"
        ) from None
    follower = Follower(node, network, Donors(node, network))
    parts = Parts(node, network, follower, Parcels(), Mailroom(network.node))

    def desk(peer: Card, _: object) -> NodeDesk:
        return NodeDesk(parts, peer)

    def post(peer: Card, _: object) -> Post:
        assert isinstance(peer, NodeCard)
        return Post(parts.mailroom, peer.id)

    jobs: list[Call] = [NodeDesk.match, NodeDesk.enrol, NodeDesk.prepare_refresh]
    routes = [
        Route[Card]([NodeDesk.leave], only(EdgeCard), desk),
        Route[Card](
            [*jobs, NodeDesk.settle, NodeDesk.take_stock, NodeDesk.holdings],
            only(AuthorityCard),
            desk,
        ),
        Route[Card]([NodeDesk.report], only(AuthorityCard, NodeCard), desk),
        Route[Card]([NodeDesk.donate], only(NodeCard), desk),
        Route[Card]([Post.deliver, Post.running], only(NodeCard), post),
    ]
    address = listening_address(card.address, listen)
    serve(network, address, routes)
    keep(follower.follow, _RETRY_SECONDS, follower.wake)
    keep(parts.parcels.tidy, _TIDY_SECONDS)
    keep(parts.mailroom.tidy, _TIDY_SECONDS)
    return address
