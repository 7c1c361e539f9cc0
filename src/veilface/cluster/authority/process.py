"""Putting the authority together, and starting it."""

from pathlib import Path

from veilface.authority.desk import Desk
from veilface.authority.history import History
from veilface.authority.ledger import Ledger
from veilface.cluster.authority import rights
from veilface.cluster.authority.nodes import RemoteNodes, Watch
from veilface.cluster.authority.turns import thread_turns
from veilface.cluster.authority.upkeep import Upkeep
from veilface.cluster.membership.cards import AuthorityCard, Card, EdgeCard, NodeCard
from veilface.cluster.network import Network
from veilface.cluster.serving import keep, listening_address, only, serve
from veilface.core.errors import OvertakenError, UnavailableError
from veilface.embedded.layout import SERVER
from veilface.storage.database import Database
from veilface.storage.lock import FolderLock
from veilface.storage.sealing import SealingKey
from veilface.wire.codec import Call, Station
from veilface.wire.server import Route
from veilface.wire.sockets import Address

_LOOK_SECONDS = 0.4
_SCHEDULE_SECONDS = 3
_SCRUB_SECONDS = 60


def start_authority(network: Network, card: AuthorityCard, listen: str | None) -> Address:
    layout, place = network.party.layout, network.party.database
    database = Database.open(place)
    if isinstance(place, Path):
        database.turn = FolderLock(layout.folder)
    ledger = Ledger(database, SealingKey.load(layout.key(SERVER)), layout.anchor)
    watch, turns = Watch(network, ledger), thread_turns()
    own = Upkeep(watch, turns, "operator")

    def check(peer: Card, call: Call, arguments: tuple[object, ...]) -> None:
        """An authority that was restored, or away, may not know yet that an edge was revoked."""
        if not network.confirmed:
            network.learn()
            kind = OvertakenError if network.confirmed else UnavailableError
            raise kind("the authority has started, and is waiting to hear from the nodes")
        rights.check(peer, call, arguments)
        own.follow_charter()

    def desk(peer: Card, station: Station) -> Desk:
        assert isinstance(peer, EdgeCard)
        caller = rights.caller(peer, station)
        parts = (ledger, RemoteNodes(watch, peer.name), turns, caller)
        return Desk(*parts) if peer.admin else rights.DoorDesk(*parts, peer)

    def upkeep(peer: Card, _: Station) -> Upkeep:
        assert isinstance(peer, EdgeCard)
        return Upkeep(watch, turns, peer.name)

    recall: list[Call] = [History.news, History.honour_erasure, History.honour_refresh]
    routes = [
        Route[Card](rights.DESK_CALLS, check, desk),
        Route[Card](rights.UPKEEP_CALLS, check, upkeep),
        Route[Card](recall, only(NodeCard), lambda peer, _: History(ledger, peer.label)),
    ]
    address = listening_address(card.addresses[0], listen)
    own.follow_charter()
    serve(network, address, routes)
    keep(watch.look, _LOOK_SECONDS)
    keep(own.follow_charter, _SCHEDULE_SECONDS)
    keep(own.refresh_if_due, _SCHEDULE_SECONDS)
    keep(database.scrub, _SCRUB_SECONDS)  # Finishes an erasure that was held up, or broken off.
    return address
