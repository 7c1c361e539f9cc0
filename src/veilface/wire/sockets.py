"""What both ends of a connection do."""

import re
import socket
import ssl
from typing import NamedTuple

from veilface.core.errors import InvalidInputError
from veilface.wire.codec import HEADER, body_length

_RECORD = 1 << 14  # What TLS carries at a time.


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]{1,253})):(\d{1,5})", text, re.ASCII)
        if not found or not 0 < int(found[3]) < 65_536:
            raise InvalidInputError(f"an address looks like HOST:PORT, and {text!r} does not")
        return cls(found[1] or found[2], int(found[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def tune(connection: socket.socket) -> None:
    """Send at once, and give up on data that is never acknowledged."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 5000)


def send(connection: socket.socket, frame: bytes) -> None:
    """In pieces, so that the timeout is for making no progress, whatever the length."""
    view = memoryview(frame)
    try:
        for start in range(0, len(view), _RECORD):
            connection.sendall(view[start : start + _RECORD])
    except (ConnectionError, ssl.SSLEOFError):
        connection.recv(1)  # TLS 1.3 refuses a key after the handshake. This raises that alert.
        raise


def receive(connection: socket.socket, limit: int) -> bytearray:
    return _exactly(connection, body_length(_exactly(connection, HEADER.size), limit))


def _exactly(connection: socket.socket, length: int) -> bytearray:
    """Memory grows with what arrives, not with what is announced."""
    data = bytearray()
    while len(data) < length:
        part = connection.recv(min(length - len(data), _RECORD))
        if not part:
            raise ConnectionResetError("the connection was closed")
        data += part
    return data
