"""An epoch is the time between two refreshes of the shares."""

import secrets
import time
from typing import NamedTuple

from veilface.core.tickets import ID_BYTES, Version

_CLOCK_BYTES = 6


class State(NamedTuple):
    """What a node must have reached to take part."""

    version: Version
    epoch: bytes


def next_epoch(after: bytes = b"") -> bytes:
    """A random id that starts with the time, so that a later one always compares as greater."""
    seconds = max(int(time.time()), began(after) + 1)
    return seconds.to_bytes(_CLOCK_BYTES) + secrets.token_bytes(ID_BYTES - _CLOCK_BYTES)


def began(epoch: bytes) -> int:
    """In Unix seconds."""
    return int.from_bytes(epoch[:_CLOCK_BYTES])
