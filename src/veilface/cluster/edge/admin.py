"""Looking after a running cluster, from an edge that may administer."""

from pathlib import Path

from veilface.authority.limits import Caller
from veilface.cluster.authority.upkeep import ClusterStatus, Upkeep
from veilface.cluster.edge.operating import Operator, Published
from veilface.cluster.edge.site import RemoteSite
from veilface.cluster.membership.charter import Charter
from veilface.cluster.node.desk import Care
from veilface.core.errors import UnavailableError
from veilface.vaults.schemes import scheme_for


class Admin:
    def __init__(self, folder: Path) -> None:
        self._site = RemoteSite(folder)
        self.operator = Operator(self._site.network)

    @property
    def charter(self) -> Charter:
        return self._site.network.charter

    def inspect(self, **care: bool) -> ClusterStatus:
        return self._site.ask(Caller(), Upkeep.inspect, Care(**care))

    def refresh(self) -> list[int]:
        return self._site.ask(Caller(), Upkeep.refresh)

    def remove_node(self, node: int) -> Published:
        """If this is interrupted, the authority makes up the refresh by itself."""
        staying = [n for n in self.inspect().nodes if n.id != node and not n.problem]
        if node in self.charter.nodes and len(staying) < self.charter.quorum:
            raise UnavailableError(
                f"that would leave {len(staying)} sound nodes, and it takes {self.charter.quorum}; "
                "first add a node, or bring the others back"
            )
        published = self.operator.remove(f"node {node}")
        if scheme_for(self.charter.settings).refreshes:
            self.refresh()
        return published

    def close(self) -> None:
        self._site.close()
