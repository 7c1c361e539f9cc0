"""One party's view of the others, kept in step with the cluster file."""

import math
import ssl
import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar

from veilface.cluster.membership.cards import MAX_FILE, Card, EdgeCard, NodeCard
from veilface.cluster.membership.charter import Charter, read_signed
from veilface.cluster.membership.party import Party
from veilface.core.errors import (
    ForbiddenError,
    UnavailableError,
    UnreachableError,
    VeilfaceError,
)
from veilface.wire import tls
from veilface.wire.codec import Call, Station
from veilface.wire.link import MAX_REQUEST, Link
from veilface.wire.sockets import Address

K = TypeVar("K")
P = ParamSpec("P")
T = TypeVar("T")
_JUST_NOW_SECONDS = 5


class _Roll:
    """What follows from one cluster file."""

    def __init__(self, party: Party, signed: bytes) -> None:
        self.signed = signed
        self.charter = charter = read_signed(signed)
        self.own = party.card_in(charter)
        self.peers = {card.certificate: card for card in charter.members if self.own}
        self.nodes: dict[int, Link] = {}
        self.authorities: list[Link] = []
        if self.own is None:
            return
        self._identity = party.identity(self.own)

        def link(card: Card, address: str) -> Link:
            context = tls.context(self._identity, [card.certificate], server=False)
            node = card.id if isinstance(card, NodeCard) else None
            return Link(card.label, node, Address.parse(address), context, charter.patience_seconds)

        self.nodes = {node: link(card, card.address) for node, card in charter.nodes.items()}
        self.authorities = [link(charter.authority, at) for at in charter.authority.addresses]

    @cached_property
    def server_context(self) -> ssl.SSLContext:
        if self.own is None:
            raise ConnectionRefusedError
        return tls.context(self._identity, self.peers, server=True)

    def links(self) -> list[Link]:
        return [*self.authorities, *self.nodes.values()]


class Network:
    def __init__(self, party: Party) -> None:
        self.party = party
        self._roll = _Roll(party, party.signed())
        self.confirmed = False  # Whether f+1 nodes have been asked for a later cluster file.
        self._changing = threading.Lock()
        self._pool = ThreadPoolExecutor(1024, "veilface-call")
        self._failed: dict[object, float] = {}  # When a node, or an address, last let us down.

    @property
    def charter(self) -> Charter:
        return self._roll.charter

    @property
    def signed(self) -> bytes:
        return self._roll.signed

    @property
    def own(self) -> Card:
        if self._roll.own is None:
            raise ForbiddenError(f"the operator has removed {self.party.profile.card.label}")
        return self._roll.own

    def server_context(self) -> ssl.SSLContext:
        return self._roll.server_context

    def peer(self, certificate: bytes) -> Card | None:
        return self._roll.peers.get(certificate)

    def size_limit(self, peer: Card) -> int:
        return MAX_FILE + 1024 if isinstance(peer, EdgeCard) and not peer.admin else MAX_REQUEST

    def servers(self) -> list[Link]:
        return self._roll.links()

    def node(self, node: int) -> Link:
        if link := self._roll.nodes.get(node):
            return link
        error = UnreachableError(f"the cluster file of {self.own.label} has no node {node}")
        error.node = node
        raise error

    def suspect(self, node: int | None) -> None:
        self._failed[node] = time.monotonic()

    def preferred(self, count: int, avoiding: Collection[int]) -> tuple[int, ...]:
        """Up to so many nodes: those that have gone longest without failing."""
        usable = [node for node in self.charter.nodes if node not in avoiding]
        return tuple(sorted(sorted(usable, key=lambda node: self._failed.get(node, 0))[:count]))

    def ask_authority(
        self, call: Callable[Concatenate[Any, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        result: T = self.ask_authority_for(None, call, args)
        return result

    def ask_authority_for(self, station: Station, call: Call, args: tuple[Any, ...]) -> Any:
        """Try each process in turn, until one has been given the call."""
        failure = UnreachableError(f"{self.own.label} knows of no authority")  # Or it was removed.
        for link in sorted(self._roll.authorities, key=lambda a: self._failed.get(a.address, 0)):
            try:
                return link.call_for(station, call, args)
            except UnreachableError as error:
                if error.node is not None:
                    raise
                self._failed[link.address], failure = time.monotonic(), error
                if error.asked:
                    break
        raise failure

    def all_of(self, nodes: Iterable[int], work: Callable[[Link], T]) -> list[T]:
        """Call these nodes side by side. The first failure is raised without waiting for more."""
        calls = [self._pool.submit(work, link) for link in [self.node(node) for node in nodes]]
        for finished in wait(calls, return_when=FIRST_EXCEPTION).done:
            finished.result()
        return [call.result() for call in calls]

    def each_of(
        self, links: Mapping[K, Link], work: Callable[[Link], T]
    ) -> tuple[dict[K, T], dict[K, VeilfaceError]]:
        """Call them side by side, and return the results and the failures."""
        results, failures = {}, {}
        for key, call in {
            key: self._pool.submit(work, link) for key, link in links.items()
        }.items():
            try:
                results[key] = call.result()
            except VeilfaceError as error:
                failures[key] = error
        return results, failures

    def nodes(self, avoiding: Collection[int] = ()) -> dict[int, Link]:
        return {node: link for node, link in self._roll.nodes.items() if node not in avoiding}

    def accept(self, signed: bytes) -> None:
        self.party.trust(signed)
        self.reload()

    def reload(self) -> None:
        """Another process may have stored a later cluster file."""
        with self._changing:
            if (signed := self.party.signed()) != self._roll.signed:
                self._roll, retired = _Roll(self.party, signed), self._roll
                for link in retired.links():
                    link.close()

    def learn(self, *, quickly: bool = False) -> bool:
        """Return whether there was a later cluster file. `quickly` skips who has just failed."""
        serial = self.charter.serial
        self.reload()
        since = time.monotonic() - _JUST_NOW_SECONDS if quickly else math.inf
        links = {
            link.address: link
            for link in self.servers()
            if self._failed.get(link.node or link.address, -math.inf) < since
        }
        told, _ = self.each_of(links, lambda link: link.call(Gossip.later_than, serial))
        for signed in set(filter(None, told.values())):
            with suppress(VeilfaceError):  # One party's forgery must not hide another's news.
                self.accept(signed)
        self.confirmed |= sum(bool(links[address].node) for address in told) > self.charter.f
        return self.charter.serial != serial

    def too_few(self, failures: Mapping[int, VeilfaceError]) -> UnavailableError:
        told = "; ".join(str(failures[node]) for node in sorted(failures))
        return UnavailableError(
            f"too few nodes can answer: it takes {self.charter.quorum} of "
            f"{len(self.charter.nodes)}, and {told}"
        )

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        for link in self.servers():
            link.close()


class Gossip:
    """The calls that spread the cluster file. Being signed, it may come from anybody."""

    def __init__(self, network: Network) -> None:
        self._network = network

    def later_than(self, serial: int) -> bytes | None:
        return self._network.signed if self._network.charter.serial > serial else None

    def receive(self, signed: bytes) -> None:
        self._network.accept(signed)
