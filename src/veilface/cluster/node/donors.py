"""Getting the shares that a node lacks from the others."""

from veilface.cluster.network import Network
from veilface.cluster.node.desk import MOST_DONATED, NodeDesk
from veilface.core.epochs import State
from veilface.core.errors import StorageError, UnavailableError
from veilface.core.tickets import Places, random_id
from veilface.node.node import Node


class Donors:
    def __init__(self, node: Node, network: Network) -> None:
        self._node = node
        self._network = network

    def sound(self, epoch: bytes, version: int) -> int:
        others = self._network.nodes(avoiding=[self._node.id])
        reports, _ = self._network.each_of(others, lambda link: link.call(NodeDesk.report, None))
        return sum(
            state.epoch == epoch and state.version.number >= version and not problem
            for state, _, problem in reports.values()
        )

    def fetch(self, state: State, places: Places) -> None:
        store = self._node.store
        for start in range(0, len(places), MOST_DONATED):
            part = places[start : start + MOST_DONATED]
            columns = store.scheme.assemble(store.keeper, self._pieces(state, part))
            self._node.stage(state.epoch, state.version, part, columns)

    def _pieces(self, state: State, places: Places) -> list[bytes]:
        needed, failed = self._network.charter.f + 1, {self._node.id}
        while len(donors := self._network.preferred(needed, failed)) == needed:
            try:
                return self._ask(donors, state, places)
            except UnavailableError as error:
                if error.node not in donors:
                    raise
                self._network.suspect(error.node)
                failed.add(error.node)
        raise StorageError(f"it lacks shares, and fewer than {needed} nodes can give them")

    def _ask(self, donors: tuple[int, ...], state: State, places: Places) -> list[bytes]:
        job = random_id()
        return self._network.all_of(
            donors, lambda link: link.for_job().call(NodeDesk.donate, job, donors, state, places)
        )
