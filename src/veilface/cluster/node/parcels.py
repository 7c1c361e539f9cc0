"""Shares that edges have left with a node. The authority can have each used once, as labelled."""

import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass

from veilface.core.errors import OvertakenError, ProtocolError, RateLimitedError
from veilface.core.names import MAX_LENGTH
from veilface.core.policy import Purpose

_KEPT_SECONDS = 60
_LARGEST_PROBE = 1024


@dataclass(frozen=True, slots=True, repr=False)
class Parcel:
    id: bytes
    quorum: tuple[int, ...]
    resource: str | None
    probes: dict[Purpose, bytes]
    batches: dict[int, bytes]  # Of templates to enrol.


class Parcels:
    def __init__(self) -> None:
        self._kept: dict[tuple[str, bytes], tuple[Parcel, float]] = {}
        self._answered: defaultdict[str, deque[float]] = defaultdict(deque)
        self._lock = threading.Lock()

    def put(self, edge: str, parcel: Parcel, per_minute: int) -> None:
        if len(parcel.id) != 16 or not (parcel.probes or parcel.batches):
            raise ProtocolError("a parcel has an id of 16 bytes, and something in it")
        if any(len(probe) > _LARGEST_PROBE for probe in parcel.probes.values()):
            raise ProtocolError("a probe is too long")
        if len(parcel.resource or "") > MAX_LENGTH:
            raise ProtocolError("a resource's name is too long")
        now = time.monotonic()
        with self._lock:
            if (edge, parcel.id) in self._kept:
                raise ProtocolError("these shares were sent before, so they are refused")
            times = self._answered[edge]
            while times and times[0] < now - 60:
                times.popleft()
            if parcel.probes and len(times) + len(parcel.probes) > per_minute:
                raise RateLimitedError(
                    f"a node answers edge {edge} at most {per_minute} times a minute; wait a little"
                )
            times.extend([now] * len(parcel.probes))
            self._kept[edge, parcel.id] = parcel, now

    def take(
        self, edge: str, parcel_id: bytes, part: Purpose | int
    ) -> tuple[tuple[int, ...], bytes]:
        """The quorum that the edge chose, and its share for this purpose or batch."""
        with self._lock:
            if (edge, parcel_id) not in self._kept:
                raise OvertakenError(f"edge {edge} has left no such shares here; try again")
            parcel, _ = self._kept[edge, parcel_id]
            self._kept[edge, parcel_id] = parcel, time.monotonic()
            if isinstance(part, Purpose):
                share = parcel.probes.pop(part, None)
            else:
                share = parcel.batches.pop(part, None)
        if share is None:
            raise ProtocolError("these shares were used before, or were left for another purpose")
        return parcel.quorum, share

    def tidy(self) -> None:
        oldest = time.monotonic() - _KEPT_SECONDS
        with self._lock:
            self._kept = {key: kept for key, kept in self._kept.items() if kept[1] >= oldest}
