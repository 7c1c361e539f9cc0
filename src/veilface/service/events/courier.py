"""Delivering in the background, with a thread for each destination that has something waiting."""

import logging
import threading
import time

from veilface.core.errors import VeilfaceError
from veilface.service.events.destination import DeliveryError
from veilface.service.events.event import Event
from veilface.service.events.outbox import Outbox, Parcel

_POLL = 0.5  # Seconds between looks for retries, and for what other processes left.
_LAST_CALL = 2.0  # How long closing waits for deliveries under way.
_log = logging.getLogger(__name__)


class Courier:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._rounds: dict[str, threading.Thread] = {}
        self._wake = threading.Event()
        self._closing = self._closed = False
        self._using_outbox = threading.Lock()  # A round that outlasts closing must leave it alone.
        self._dispatcher = threading.Thread(target=self._dispatch, name="events", daemon=True)
        self._dispatcher.start()

    def post(self, event: Event) -> None:
        """It returns once the event is stored, and never waits for a receiver."""
        if self._outbox.post(event):
            self._wake.set()

    def close(self) -> None:
        """What is not delivered by then waits for the next start."""
        self._closing = True
        self._wake.set()
        self._dispatcher.join()
        deadline = time.monotonic() + _LAST_CALL
        for round_ in list(self._rounds.values()):
            round_.join(max(deadline - time.monotonic(), 0))
        with self._using_outbox:
            self._closed = True

    def _dispatch(self) -> None:
        last, complaint = False, None
        while not last:
            self._wake.wait(_POLL)
            self._wake.clear()
            last = self._closing
            try:
                with self._using_outbox:
                    for id_ in set(self._outbox.due()).difference(self._rounds):
                        self._rounds[id_] = threading.Thread(
                            target=self._round, args=(id_,), name=f"events {id_}", daemon=True
                        )
                        self._rounds[id_].start()
            except VeilfaceError as error:
                if complaint != (complaint := str(error)):
                    _log.error("events cannot be read: %s", error)

    def _round(self, id_: str) -> None:
        """Stop at the first failure, so that a dead receiver is not tried with its whole queue."""
        try:
            while (parcel := self._take(id_)) and self._deliver(parcel):
                pass
        except VeilfaceError as error:
            _log.error("events cannot be delivered: %s", error)
        finally:
            with self._using_outbox:
                if self._rounds.get(id_) is threading.current_thread():
                    del self._rounds[id_]

    def _take(self, id_: str) -> Parcel | None:
        with self._using_outbox:
            parcel = None if self._closed else self._outbox.take(id_)
            if parcel is None:  # At once, or an event posted now would wait for the next look.
                del self._rounds[id_]
            return parcel

    def _deliver(self, parcel: Parcel) -> bool:
        problem = None
        try:
            parcel.destination.send(parcel.event)
        except DeliveryError as error:
            problem = str(error)
        with self._using_outbox:
            if not self._closed and self._outbox.settle(parcel, problem):
                state = f"wait: {problem}" if problem else "arrive again"
                _log.warning("events for %r %s", parcel.destination, state)
        return problem is None
