"""What a node's process and the authority's have in common."""

import ipaddress
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from veilface.cluster.membership.cards import Card, EdgeCard
from veilface.cluster.network import Gossip, Network
from veilface.core.errors import ForbiddenError, VeilfaceError
from veilface.core.hosts import is_loopback
from veilface.wire.codec import Call
from veilface.wire.link import Greeting
from veilface.wire.server import Route, Server, log
from veilface.wire.sockets import Address

Check = Callable[[Card, Call, tuple[object, ...]], None]
_GOSSIP_SECONDS = 2
_QUIET_SECONDS = 10  # Servers start in any order.


def only(*roles: type) -> Check:
    def check(peer: Card, call: Call, _: tuple[object, ...]) -> None:
        if not isinstance(peer, roles):
            raise ForbiddenError(f"{peer.label} may not ask for {call.__name__!r}")

    return check


def check_admin(peer: Card) -> None:
    if not (isinstance(peer, EdgeCard) and peer.admin):
        raise ForbiddenError(f"{peer.label} has no right to administer")


def check_resource(peer: Card, resource: object) -> None:
    if not (isinstance(peer, EdgeCard) and peer.may_authenticate(resource)):
        where = "without --for" if resource is None else f"for {resource}"
        raise ForbiddenError(f"{peer.label} has no right to authenticate {where}")


def listening_address(published: str, listen: str | None) -> Address:
    """Loopback, unless told otherwise. `listen` is a host, with or without a port."""
    host, port = Address.parse(published)
    if listen is None:
        if is_loopback(host):
            return Address(host, port)
        log.warning("only this machine can connect; to let the others in, use --listen")
        return Address("127.0.0.1", port)
    with suppress(ValueError):
        return Address(str(ipaddress.ip_address(listen.strip("[]"))), port)
    return Address.parse(listen if ":" in listen else f"{listen}:{port}")


def keep(work: Callable[[], object], every: float, wake: threading.Event | None = None) -> None:
    """Do this in the background for good. A failure that lasts is logged once."""

    def loop() -> None:
        told, well = None, time.monotonic()
        while True:
            try:
                work()
                told, well = None, time.monotonic()
            except VeilfaceError as error:
                if str(error) != told and time.monotonic() - well > _QUIET_SECONDS:
                    log.warning("%s", told := str(error))
            except Exception:
                log.exception("failed in the background")
            (wake.wait if wake else time.sleep)(every)

    threading.Thread(target=loop, daemon=True).start()


def serve(network: Network, address: Address, routes: Iterable[Route[Card]]) -> None:
    """Start answering, in the background."""
    anybody = only(object)
    common = [
        Route[Card]([Greeting.ping], anybody, lambda *_: Greeting()),
        Route[Card]([Gossip.later_than, Gossip.receive], anybody, lambda *_: Gossip(network)),
    ]
    server = Server(address, network, [*common, *routes])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    keep(network.learn, _GOSSIP_SECONDS)
