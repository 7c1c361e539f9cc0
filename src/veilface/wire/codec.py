"""Calls and replies as bytes. A method's annotations say what may be sent to it, and back."""

import inspect
import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec
import numpy as np

from veilface.core import errors
from veilface.core.errors import ProtocolError, UnavailableError, VeilfaceError
from veilface.core.offers import Offer, Receipt
from veilface.core.tickets import MAX_SLOTS, PLACES

VERSION = 1
HEADER = struct.Struct("<BI")  # The wire's version, and the length of what follows.
Call = Callable[..., Any]
Station = tuple[str, bool] | None  # On whose behalf an edge calls, and whether that is metered.


class Request(NamedTuple):
    name: str
    arguments: msgspec.Raw
    station: Station
    answered: bool


class _Failure(NamedTuple):
    kind: str
    message: str
    node: int | None


class _Reply(NamedTuple):
    failure: _Failure | None
    result: msgspec.Raw


def request(
    call: Call, arguments: tuple[Any, ...], station: Station = None, *, answered: bool = True
) -> bytes:
    return _frame((call.__name__, arguments, station, answered))


def read_request(body: bytes | bytearray) -> Request:
    found: Request = _read(_decoder(Request), body)
    return found


def read_arguments(call: Call, received: Request) -> tuple[Any, ...]:
    found: tuple[Any, ...] = _read(_decoders(call)[0], received.arguments)
    return found


def reply(result: object) -> bytes:
    return _frame((None, result))


def refusal(error: VeilfaceError) -> bytes:
    return _frame(((type(error).__name__, str(error), error.node), None))


def read_reply(call: Call, body: bytes | bytearray) -> Any:
    """Return the call's result, or raise its error."""
    failure, result = _read(_decoder(_Reply), body)
    if failure is None:
        return _read(_decoders(call)[1], result)
    kind = getattr(errors, failure.kind, None)
    known = isinstance(kind, type) and issubclass(kind, VeilfaceError)
    error: VeilfaceError = (kind if kind and known else UnavailableError)(failure.message)
    error.node = failure.node
    raise error


def body_length(header: bytes | bytearray, limit: int) -> int:
    version, length = HEADER.unpack(header)
    if version != VERSION:
        raise ProtocolError(f"a message has wire version {version}, and this is version {VERSION}")
    if length > limit:
        raise ProtocolError(f"a message of {length:,} bytes is over the limit of {limit:,}")
    return int(length)


def _frame(message: object) -> bytes:
    body = _encode(message)
    return HEADER.pack(VERSION, len(body)) + body


def _read(decoder: msgspec.msgpack.Decoder[Any], data: bytes | bytearray | msgspec.Raw) -> Any:
    try:
        return decoder.decode(data)
    except (msgspec.DecodeError, RecursionError, UnicodeError, OverflowError) as error:
        raise ProtocolError(f"a message is malformed: {str(error)[:200]}") from None


@cache
def _decoders(call: Call) -> tuple[msgspec.msgpack.Decoder[Any], msgspec.msgpack.Decoder[Any]]:
    """For the arguments, and for the result. The only offer that may travel is a receipt."""
    hints = {
        name: Receipt if hint == Offer else hint for name, hint in get_type_hints(call).items()
    }
    _, *names = inspect.signature(call).parameters
    return _decoder(tuple[*(hints[name] for name in names)]), _decoder(hints["return"])  # type: ignore[misc]


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_array)


def _array(kind: Any, data: object) -> Any:
    """An array travels as its bytes, and is flat."""
    (scalar,) = get_args(get_args(kind)[1])
    if not isinstance(data, bytes):
        raise TypeError("expected an array")
    array = np.frombuffer(data, PLACES if scalar is np.void else scalar)
    if scalar is np.void and ((array["slot"] < 0) | (array["slot"] >= MAX_SLOTS)).any():
        raise ValueError("a slot is out of range")
    return array


def _plain(value: Any) -> object:
    return value.tobytes() if isinstance(value, np.ndarray) else value.item()


_encode = msgspec.msgpack.Encoder(enc_hook=_plain).encode
