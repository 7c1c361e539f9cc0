"""Calling another party. A slow one is waited for as long as it answers pings."""

import copy
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar

from veilface.core.errors import InvalidInputError, UnreachableError
from veilface.wire import codec, sockets
from veilface.wire.sockets import Address

P = ParamSpec("P")
T = TypeVar("T")

MAX_REQUEST = 1 << 28
_MAX_REPLY = 1 << 31
_LONGEST_CALL_SECONDS = 3600
_IDLE_SECONDS = 60
_IDLE_CONNECTIONS = 16


class Greeting:
    """What every server answers."""

    def ping(self) -> None: ...


class Link:
    """Threads may share one. `patience` is how long the other party may take over a ping."""

    def __init__(
        self, name: str, node: int | None, address: Address, tls: ssl.SSLContext, patience: float
    ) -> None:
        self.name = name
        self.node = node
        self.address = address
        self.tick = patience * 0.4  # How long a silence lasts before it is looked into.
        self.longest_round = patience * 8
        self._longest: float = _LONGEST_CALL_SECONDS
        self._tls = tls  # It trusts that party alone.
        self._patience = patience
        self._idle: deque[tuple[ssl.SSLSocket, float]] = deque()

    def for_job(self, seconds: float = 0) -> "Link":
        """For a call that is short, or at most so much longer. A hung disk still lets pings by."""
        hurried = copy.copy(self)
        hurried._longest = 2 * self.longest_round + seconds
        return hurried

    def call(self, call: Callable[Concatenate[Any, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = self.call_for(None, call, args)
        return result

    def call_for(self, station: codec.Station, call: codec.Call, args: tuple[Any, ...]) -> Any:
        request = codec.request(call, args, station)
        if len(request) > MAX_REQUEST:
            raise InvalidInputError(f"one call takes at most {MAX_REQUEST >> 20} MB; divide it")
        with self.connection() as connection, self.blamed():
            sockets.send(connection, request)
            deadline = time.monotonic() + self._longest
            while not _readable(connection, self.tick):
                with self.connection() as other:
                    self.exchange(other, Greeting.ping)
                if time.monotonic() > deadline:
                    raise TimeoutError("timed out")
            body = sockets.receive(connection, _MAX_REPLY)
        return codec.read_reply(call, body)

    def exchange(self, connection: ssl.SSLSocket, call: codec.Call, *args: object) -> Any:
        """A call that must be answered at once."""
        with self.blamed():
            sockets.send(connection, codec.request(call, args))
            return codec.read_reply(call, sockets.receive(connection, _MAX_REPLY))

    @contextmanager
    def connection(self) -> Iterator[ssl.SSLSocket]:
        """One to oneself. It is kept for later unless something goes wrong."""
        connection = self._reused() or self._connect()
        try:
            yield connection
        except BaseException:
            connection.close()
            raise
        if len(self._idle) < _IDLE_CONNECTIONS:
            self._idle.append((connection, time.monotonic()))
        else:
            connection.close()

    @contextmanager
    def blamed(self, *, asked: bool = True) -> Iterator[None]:
        try:
            yield
        except UnreachableError as error:
            error.asked |= asked
            raise
        except (OSError, UnicodeError) as cause:
            self.close()
            failure = UnreachableError(f"{self.name} at {self.address} {_explain(cause)}")
            failure.node, failure.asked = self.node, asked
            raise failure from None

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()

    def _reused(self) -> ssl.SSLSocket | None:
        with suppress(IndexError):
            while True:
                connection, since = self._idle.pop()
                # An idle connection has something to read only if it was closed.
                if time.monotonic() - since < _IDLE_SECONDS and not _readable(connection, 0):
                    return connection
                connection.close()
        return None

    def _connect(self) -> ssl.SSLSocket:
        with (
            self.blamed(asked=False),
            socket.create_connection(self.address, self._patience) as raw,
        ):
            sockets.tune(raw)
            return self._tls.wrap_socket(raw)


def _readable(connection: ssl.SSLSocket, seconds: float) -> bool:
    if not hasattr(select, "poll"):  # Windows. Elsewhere `select` fails past 1,024 open files.
        return bool(select.select([connection], [], [], seconds)[0])
    waiting = select.poll()
    waiting.register(connection, select.POLLIN)
    return bool(waiting.poll(seconds * 1000))


def _explain(cause: Exception) -> str:
    if isinstance(cause, ssl.SSLCertVerificationError):
        return "has another key than the cluster file pins"
    if isinstance(cause, ssl.SSLError) and "ALERT" in str(cause.reason):
        return (
            "does not accept this party's key; if the operator has admitted a new one, "
            "run `veilface cluster join` with the new cluster file"
        )
    if isinstance(cause, TimeoutError):
        return "does not answer"
    return f"cannot be reached ({getattr(cause, 'strerror', None) or cause})"
