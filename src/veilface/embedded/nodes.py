"""The three nodes of an embedded gallery, and the transport between them."""

from contextlib import ExitStack

from veilface.authority.ledger import Ledger
from veilface.core.errors import ProtocolError, StorageError, UnavailableError
from veilface.core.offers import Shares
from veilface.core.records import StoreHealth
from veilface.core.tickets import Change, Slots, Ticket, Version, random_id
from veilface.embedded.layout import NODES, Layout
from veilface.node.node import Node
from veilface.node.store import BLOCK, ShareStore
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey
from veilface.vaults.shared.matching import join
from veilface.vaults.shared.quantising import padded_width
from veilface.wire.local import run_locally


def create_nodes(layout: Layout, dimensions: int) -> None:
    epoch = random_id()
    for node in NODES:
        key = SealingKey.generate()
        key.save(layout.key(f"node-{node}"))
        path = layout.database(f"node-{node}")
        ShareStore.create(path, key, node, padded_width(dimensions), epoch).database.close()


class LocalNodes:
    """A node is opened when first needed, so that a broken one does not block administration."""

    def __init__(self, layout: Layout, ledger: Ledger) -> None:
        self._layout = layout
        self._ledger = ledger
        self._keys = {node: SealingKey.load(layout.key(f"node-{node}")) for node in NODES}
        self._open: dict[int, Node] = {}

    def match(self, ticket: Ticket, offer: Shares) -> Slots:
        sent = zip(self._quorum(ticket.version), offer.split(slice(1)), strict=True)
        answers = [*run_locally({n.id: n.match(ticket, share) for n, share in sent}).values()]
        hits = join(answers)
        if ticket.candidates is None:
            return hits
        if answers[0].candidates != len(ticket.candidates):
            raise ProtocolError("the nodes answered about other candidates")
        return ticket.candidates[hits]

    def stage(self, change: Change, offer: Shares) -> None:
        for start in range(0, len(change.added), BLOCK):
            rows, attempt = slice(start, start + BLOCK), random_id()
            sent = zip(self._quorum(change.before), offer.split(rows), strict=True)
            run_locally(
                {n.id: n.enrol(attempt, change.after.id, change.added[rows], s) for n, s in sent}
            )

    def settle(self, *, scrub: bool) -> None:
        """Bring every node that works to the authority's version; then report any that does not."""
        failure = None
        for number in NODES:
            try:
                store = self.node(number, self._version()).store
                store.discard_staged()  # Whoever staged them held the lock, and is gone.
                if scrub:
                    store.database.scrub()
            except UnavailableError as error:
                failure = error
        if failure:
            raise failure

    def health(self, templates: int) -> tuple[StoreHealth, ...]:
        problems: dict[int, str | None] = dict.fromkeys(NODES)
        epochs = {}
        for number in NODES:
            try:
                node = self.node(number, self._version())
                epochs[number] = node.store.epoch
                if (held := node.count_stored()) != templates:
                    raise StorageError(f"it holds {held} of {templates} shares; restore a backup")
            except UnavailableError as error:
                problems[number] = str(error)
        for number, epoch in epochs.items():
            if len(epochs) > 1 and list(epochs.values()).count(epoch) == 1:
                problems[number] = "it is in another share epoch; restore a backup"
        return tuple(StoreHealth(f"node {number}", problem) for number, problem in problems.items())

    def lacking(self) -> None:
        """Nodes can decide with anybody enrolled, or nobody."""

    def node(self, number: int, version: Version) -> Node:
        if number not in self._open:
            with ExitStack() as undo:
                database = Database.open(self._layout.database(f"node-{number}"))
                undo.callback(database.close)
                width = padded_width(self._ledger.settings.dimensions)
                store = ShareStore(database, self._keys[number], number, width)
                undo.pop_all()
            self._open[number] = Node(number, store, self._ledger.settings.policy)
        node = self._open[number]
        node.policy = self._ledger.settings.policy
        node.catch_up(version, self._ledger.history)
        return node

    def databases(self) -> dict[str, Database]:
        return {f"node-{n}": self.node(n, self._version()).store.database for n in NODES}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].store.database.close()

    def _quorum(self, version: Version) -> list[Node]:
        nodes = [self.node(number, version) for number in NODES]
        if any(node.needs_keys for node in nodes):
            run_locally({node.id: node.agree_keys(NODES) for node in nodes})
        return nodes

    def _version(self) -> Version:
        with self._ledger.database.transaction():
            return self._ledger.version()
