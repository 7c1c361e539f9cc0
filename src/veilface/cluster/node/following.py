"""Keeping a node at the authority's version and epoch, whatever it has missed."""

import threading
from collections.abc import Callable
from typing import Protocol

from veilface.authority.history import History
from veilface.cluster.network import Network
from veilface.core.epochs import State
from veilface.core.errors import OvertakenError, StorageError
from veilface.core.tickets import EMPTY_GALLERY, NO_PLACES, Change, Places, without
from veilface.node.node import Node
from veilface.wire.server import log


class Peers(Protocol):
    def sound(self, epoch: bytes, version: int) -> int:
        """How many other nodes are in this epoch, and at least at this version."""

    def fetch(self, state: State, places: Places) -> None:
        """Stage this node's shares of these templates."""


class Follower:
    """One thread runs `follow`; the others wake it, and wait."""

    def __init__(self, node: Node, network: Network, peers: Peers) -> None:
        self.wake = threading.Event()
        self.problem: str | None = None
        self._node = node
        self._store = node.store
        self._network = network
        self._peers = peers
        self._progress = threading.Condition()
        self._mending = False
        self._unscrubbed = True  # Old shares may be left in the database's log.
        # Requests are counted, so that a waiter knows when a whole pass has run since its own.
        self._asked, self._begun, self._finished = 1, 0, 0

    @property
    def state(self) -> State:
        return State(self._node.shelf.version, self._store.seals.epoch)

    def ask(self, *, mend: bool = False) -> int:
        with self._progress:
            self._mending |= mend
            self._asked += 1
            self.wake.set()
            return self._asked

    def reach(self, state: State, seconds: float, *, or_later: bool = False) -> None:
        """Wait until the node is in this state."""

        def reached() -> bool:
            version, epoch = self.state
            later = or_later and version.number > state.version.number
            return epoch == state.epoch and (version == state.version or later)

        if not reached():
            self._wait(self.ask(), seconds, reached)

    def settle(self, seconds: float, *, mend: bool = False) -> None:
        """Wait until it is up to date, with nothing left of erased shares or an earlier epoch."""
        asked = self.ask(mend=mend)
        self._wait(asked, seconds, lambda: self._finished >= asked and not self.problem)

    def follow(self) -> None:
        if self._finished == self._asked and not self.problem:
            return
        problem = None
        try:
            self._catch_up()
            if self._store.seals.turning:
                for _ in self._store.finish_refresh():
                    if self.wake.is_set():
                        self._catch_up()
                self._unscrubbed = True
            if self._unscrubbed:
                self._store.database.scrub()
                self._unscrubbed = False
        except Exception as error:
            problem = str(error)
            raise
        finally:
            with self._progress:
                self.problem, self._finished = problem, self._begun
                self._progress.notify_all()

    def _catch_up(self) -> None:
        with self._progress:
            self.wake.clear()
            mend, self._mending, self._begun = self._mending, False, self._asked
        if mend:
            self._store.drop_damaged()
        while not self._step():
            pass
        with self._progress:
            self._progress.notify_all()

    def _step(self) -> bool:
        """Return False if the authority must be asked again."""
        store, mine = self._store, self._store.version()
        change, epoch = self._network.ask_authority(History.news, mine)
        if epoch < store.seals.epoch:
            self._network.ask_authority(History.honour_refresh, mine, store.seals.epoch)
            return False
        if epoch > store.seals.epoch:
            self._enter(
                epoch, min(mine.number, change.after.number), holds_any=mine != EMPTY_GALLERY
            )
            return False
        if change.after == mine:
            return True

        astray, unknown = change.before != mine, NO_PLACES
        if astray:  # The change starts from nothing, as the authority never had this version.
            held = store.held()
            unknown = without(without(held, change.added), change.erased)
            change = Change(mine, change.after, without(change.added, held), change.erased)
        if len(erased := store.erased(change.added)):
            log.warning("the authority had forgotten %d erasures; telling it", len(erased))
            self._network.ask_authority(History.honour_erasure, mine, erased)
            return False
        self._peers.fetch(State(change.after, epoch), without(change.added, store.aside()))
        with self._node.turn:
            store.apply(change, unknown, durable=len(change.erased) > 0)
            if astray:
                self._node.reload()
            else:
                self._node.shelf.refresh(change.after)
        self._unscrubbed |= len(change.erased) > 0
        return True

    def _enter(self, epoch: bytes, version: int, *, holds_any: bool) -> None:
        """A node that took no part in the refresh gives up its shares, once others can donate."""
        prepared, f = self._store.seals.refresh, self._network.charter.f
        if prepared and prepared.new != epoch:
            prepared = None
        if holds_any and not prepared and self._peers.sound(epoch, max(version, 1)) <= f:
            raise StorageError("it missed a refresh, and too few nodes are up to repair it")
        self._unscrubbed = True
        with self._node.turn:
            self._store.enter(epoch, prepared, emptied=not prepared)
            self._node.reload()

    def _wait(self, asked: int, seconds: float, done: Callable[[], bool]) -> None:
        with self._progress:
            self._progress.wait_for(lambda: done() or self._finished >= asked, seconds)
            if done():
                return
            told = f"node {self._node.id} is not up to date: {self.problem or 'it is catching up'}"
            error = StorageError(told) if self.problem else OvertakenError(told)
        error.node = self._node.id
        raise error
