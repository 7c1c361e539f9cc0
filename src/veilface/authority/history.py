"""What a cluster's nodes ask of the authority, and what they tell one that was restored."""

from typing import NamedTuple

from veilface.authority.audit import Event
from veilface.authority.ledger import Ledger
from veilface.authority.roster import Roster
from veilface.core.epochs import State
from veilface.core.errors import ForbiddenError
from veilface.core.tickets import Change, Places, Version


class News(NamedTuple):
    change: Change
    epoch: bytes


def state_of(ledger: Ledger) -> State:
    with ledger.database.transaction():
        return State(ledger.version(), ledger.database.fact("epoch"))


class History:
    def __init__(self, ledger: Ledger, node: str) -> None:
        self._ledger = ledger
        self._node = node

    def news(self, since: Version) -> News:
        with self._ledger.database.turn:
            return News(self._ledger.news(since), state_of(self._ledger).epoch)

    def honour_erasure(self, version: Version, places: Places) -> None:
        """The node has tombstones for templates that still count here.

        This takes no turn: whatever holds one is waiting for that node, and will be overtaken.
        """
        self._check_restored(version)
        Roster(self._ledger, self._node).erase(places)
        self._ledger.database.scrub()

    def honour_refresh(self, version: Version, epoch: bytes) -> None:
        """The node is in a later epoch, which it can only have entered on the authority's word."""
        self._check_restored(version)
        with self._ledger.audited(self._node, durable=True) as (_, events):
            if epoch > self._ledger.database.fact("epoch"):
                self._ledger.database.set_fact("epoch", epoch)
                events.append(Event("refresh", "recalled"))

    def _check_restored(self, version: Version) -> None:
        """The node's version is its proof that the authority has lost some of its history."""
        if not self._ledger.has_forgotten(version):
            raise ForbiddenError(f"{self._node} cannot show that the authority was restored")
