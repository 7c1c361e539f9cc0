"""A cluster's nodes, as the authority reaches them."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from veilface.authority.history import state_of
from veilface.authority.ledger import Ledger
from veilface.cluster.network import Network
from veilface.cluster.node.desk import Care, NodeDesk, Stock
from veilface.core.epochs import State
from veilface.core.errors import ProtocolError, VeilfaceError
from veilface.core.offers import Receipt
from veilface.core.records import StoreHealth
from veilface.core.tickets import Change, Slots, Ticket, random_id
from veilface.node.store import BLOCK
from veilface.vaults.schemes import scheme_for
from veilface.wire.link import Link

T = TypeVar("T")


class NodeStatus(NamedTuple):
    id: int
    address: str
    problem: str | None
    parked: int


class Watch:
    """Which nodes were in trouble when they were last asked. Asking also makes them catch up."""

    def __init__(self, network: Network, ledger: Ledger) -> None:
        self.network = network
        self.ledger = ledger
        self.problems: dict[int, str] = {}

    def look(self) -> None:
        state, serial = state_of(self.ledger), self.network.charter.serial
        reports, failures = self.each(lambda link: link.call(NodeDesk.report, state))
        problems = {node: str(error) for node, error in failures.items()}
        for node, report in reports.items():
            if report.problem or report.state.epoch < state.epoch or report.serial < serial:
                problems[node] = report.problem or "it is catching up"
        self.problems = problems

    def take_stock(self, templates: int, care: Care) -> list[NodeStatus]:
        seconds = 60 * care.mend + templates / 2000  # Several times what a repair of all takes.
        found, failures = self.each(
            lambda link: link.for_job(seconds).call(NodeDesk.take_stock, care)
        )
        problems = {node: str(error) for node, error in failures.items()}
        for node, stock in found.items():
            if stock.templates != templates:
                problems[node] = f"it holds {stock.templates} of {templates} shares"
        return [
            NodeStatus(node, card.address, problems.get(node), found.get(node, Stock(0, 0)).parked)
            for node, card in self.network.charter.nodes.items()
        ]

    def each(self, work: Callable[[Link], T]) -> tuple[dict[int, T], dict[int, VeilfaceError]]:
        return self.network.each_of(self.network.nodes(), work)


class RemoteNodes:
    """The holders of one edge's call, which has left its shares with them under a receipt."""

    def __init__(self, watch: Watch, edge: str) -> None:
        self._watch = watch
        self._network = watch.network
        self._edge = edge

    def match(self, ticket: Ticket, offer: Receipt) -> Slots:
        epoch = state_of(self._watch.ledger).epoch
        answers = self._all(
            offer,
            lambda link: link.for_job().call(NodeDesk.match, self._edge, offer.id, ticket, epoch),
        )
        hits = scheme_for(self._network.charter.settings).join(answers)
        return ticket.slots(answers[0].candidates, hits)

    def stage(self, change: Change, offer: Receipt) -> None:
        state = State(change.before, state_of(self._watch.ledger).epoch)

        def enrol(batch: int) -> None:
            job, places = random_id(), change.added[batch * BLOCK :][:BLOCK]
            told = (job, self._edge, offer.id, batch, state, change.after, places)
            self._all(offer, lambda link: link.for_job().call(NodeDesk.enrol, *told))

        for batch in range(-(-len(change.added) // BLOCK)):
            enrol(batch)

    def settle(self, *, scrub: bool) -> None:
        """An erasure waits for the nodes that are well. The others make up for it on their own."""
        if scrub:
            well = self._network.nodes(self._watch.problems)
            self._network.each_of(well, lambda link: link.call(NodeDesk.settle, False))

    def health(self, templates: int | None) -> tuple[StoreHealth, ...]:
        problems = self._watch.problems
        if templates is not None:
            problems = {
                n.id: n.problem for n in self._watch.take_stock(templates, Care()) if n.problem
            }
        return tuple(StoreHealth(f"node {n}", problems.get(n)) for n in self._network.charter.nodes)

    def lacking(self) -> None:
        """Nodes can decide with anybody enrolled, or nobody."""

    def _all(self, offer: Receipt, work: Callable[[Link], T]) -> list[T]:
        if not len(offer.quorum) == len(set(offer.quorum)) == self._network.charter.quorum:
            raise ProtocolError(f"a quorum is {self._network.charter.quorum} different nodes")
        return self._network.all_of(offer.quorum, work)
