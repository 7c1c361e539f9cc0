"""Answering calls: a thread for each connection, and a rule for each call."""

import logging
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Generic, NamedTuple, Protocol, TypeVar

from veilface.core.errors import ForbiddenError, ProtocolError, UnavailableError, VeilfaceError
from veilface.wire import codec, sockets
from veilface.wire.sockets import Address

Peer = TypeVar("Peer")
log = logging.getLogger("veilface")

_HANDSHAKES = 128  # At once. Strangers can fill these, but not the places of known parties.
_HANDSHAKE_SECONDS = 3
_CONNECTIONS_PER_PEER = 256
_IDLE_SECONDS = 120


class Route(NamedTuple, Generic[Peer]):
    """`check` raises if this peer may not make a call with these arguments."""

    calls: Iterable[codec.Call]
    check: Callable[[Peer, codec.Call, tuple[object, ...]], None]
    target: Callable[[Peer, codec.Station], object]  # The `self` of the call.


class Directory(Protocol[Peer]):
    """It is asked anew for every connection and call, so that a revocation counts at once."""

    def server_context(self) -> ssl.SSLContext: ...

    def peer(self, certificate: bytes) -> Peer | None: ...

    def size_limit(self, peer: Peer) -> int: ...


class Server(Generic[Peer]):
    def __init__(
        self, address: Address, directory: Directory[Peer], routes: Iterable[Route[Peer]]
    ) -> None:
        self._directory = directory
        self._routes = {call.__name__: (call, route) for route in routes for call in route.calls}
        self._handshakes = threading.BoundedSemaphore(_HANDSHAKES)
        self._connected: Counter[bytes] = Counter()
        self._counting = threading.Lock()
        family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        try:
            self._listener = socket.create_server(address, family=family, backlog=512)
        except OSError as error:
            raise UnavailableError(f"cannot listen at {address}: {error.strerror}") from None

    def serve_forever(self) -> None:
        while True:
            try:
                raw, _ = self._listener.accept()
            except OSError as error:  # Out of file descriptors, most likely.
                log.warning("cannot accept a connection: %s", error.strerror)
                time.sleep(0.1)
                continue
            if self._handshakes.acquire(blocking=False):
                threading.Thread(target=self._greet, args=[raw], daemon=True).start()
            else:
                raw.close()

    def _greet(self, raw: socket.socket) -> None:
        with suppress(OSError), raw:
            try:
                raw.settimeout(_HANDSHAKE_SECONDS)
                sockets.tune(raw)
                connection = self._directory.server_context().wrap_socket(raw, server_side=True)
            finally:
                self._handshakes.release()
            with connection:
                certificate = connection.getpeercert(binary_form=True) or b""
                try:
                    if self._count(certificate, 1) <= _CONNECTIONS_PER_PEER:
                        self._converse(connection, certificate)
                finally:
                    self._count(certificate, -1)

    def _converse(self, connection: ssl.SSLSocket, certificate: bytes) -> None:
        """Whatever cannot be read ends the connection, and nothing else."""
        connection.settimeout(_IDLE_SECONDS)
        try:
            while True:
                limit = self._directory.size_limit(self._peer(certificate))
                request = codec.read_request(sockets.receive(connection, limit))
                answer = self._answer(certificate, request)
                if request.answered:
                    sockets.send(connection, answer)
                del request, answer  # They may be large, and the next call a long way off.
        except (ProtocolError, ForbiddenError) as error:
            sockets.send(connection, codec.refusal(error))

    def _answer(self, certificate: bytes, request: codec.Request) -> bytes:
        try:
            peer = self._peer(certificate)
            if request.name not in self._routes:
                raise ForbiddenError(f"nobody may ask this party for {request.name[:40]!r}")
            call, route = self._routes[request.name]
            arguments = codec.read_arguments(call, request)
            route.check(peer, call, arguments)
            target = route.target(peer, request.station)
            return codec.reply(getattr(target, request.name)(*arguments))
        except VeilfaceError as error:
            return codec.refusal(error)
        except Exception:
            log.exception("failed at %s", request.name)
            return codec.refusal(UnavailableError("a server failed; its log says why"))

    def _peer(self, certificate: bytes) -> Peer:
        peer = self._directory.peer(certificate)
        if peer is None:
            raise ForbiddenError("the cluster file no longer holds this party's key")
        return peer

    def _count(self, certificate: bytes, step: int) -> int:
        with self._counting:
            self._connected += {certificate: step}  # This drops what falls to zero.
            return self._connected[certificate]
