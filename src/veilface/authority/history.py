"""What a cluster's nodes ask of the authority, and what they tell one that was restored."""

from typing import NamedTuple

from veilface.authority.audit import Event
from veilface.authority.ledger import Ledger
from veilface.authority.roster import Roster
from veilface.core.epochs import State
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

    def honour_erasure(self, places: Places) -> None:
        """The node has tombstones for templates that still count here.

        This takes no turn: whatever holds one is waiting for that node, and will be overtaken.
        """
        Roster(self._ledger, self._node).erase(places)
        self._ledger.database.scrub()

    def honour_refresh(self, epoch: bytes) -> None:
        """The node is in a later epoch, which it can only have entered on the authority's word."""
        with self._ledger.audited(self._node, durable=True) as (_, events):
            if epoch > self._ledger.database.fact("epoch"):
                self._ledger.database.set_fact("epoch", epoch)
                events.append(Event("refresh", "recalled"))
