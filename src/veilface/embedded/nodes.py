"""The three nodes of an embedded gallery, and the transport between them."""

from contextlib import ExitStack

from veilface.authority.ledger import Ledger
from veilface.core.errors import StorageError, UnavailableError
from veilface.core.offers import Shares
from veilface.core.records import StoreHealth
from veilface.core.tickets import Change, Places, Slots, Ticket, Version, random_id
from veilface.embedded.layout import NODES, Layout
from veilface.node.node import Node
from veilface.node.store import BLOCK, ShareStore, create_store
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey
from veilface.vaults.schemes import scheme_for
from veilface.vaults.shared.randomness import Session
from veilface.wire.local import run_locally
from veilface.wire.rounds import Array


def create_nodes(layout: Layout) -> None:
    epoch = random_id()
    for node in NODES:
        SealingKey.generate().save(layout.key(f"node-{node}"))
        create_store(layout.database(f"node-{node}"), epoch=epoch)


class LocalNodes:
    """A node is opened when first needed, so that a broken one does not block administration."""

    def __init__(self, layout: Layout, ledger: Ledger) -> None:
        self._layout = layout
        self._ledger = ledger
        self._scheme = scheme_for(ledger.settings)
        self._keys = {node: SealingKey.load(layout.key(f"node-{node}")) for node in NODES}
        self._open: dict[int, Node] = {}
        self._sessions: dict[int, Session] = {}

    def match(self, ticket: Ticket, offer: Shares) -> Slots:
        sent = zip(self._quorum(ticket.version), offer.split(slice(1), len(NODES)), strict=True)
        steps = {n.id: n.match(self._sessions[n.id], ticket, share) for n, share in sent}
        answers = [*run_locally(steps).values()]
        return ticket.slots(answers[0].candidates, self._scheme.join(answers))

    def stage(self, change: Change, offer: Shares) -> None:
        for start in range(0, len(change.added), BLOCK):
            rows, attempt = slice(start, start + BLOCK), random_id()
            sent = zip(self._quorum(change.before), offer.split(rows, len(NODES)), strict=True)
            run_locally(
                {
                    n.id: n.enrol(
                        self._sessions[n.id], attempt, change.after, change.added[rows], s
                    )
                    for n, s in sent
                }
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

    def health(self, templates: int | None) -> tuple[StoreHealth, ...]:
        problems: dict[int, str | None] = dict.fromkeys(NODES)
        epochs = {}
        for number in NODES:
            try:
                node = self.node(number, self._version())
                epochs[number] = node.store.seals.epoch
                if templates is not None and (held := node.count_stored()) != templates:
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
                store = ShareStore(database, self._keys[number], number, self._scheme)
                undo.pop_all()
            self._open[number] = Node(number, store, self._ledger.settings.policy)
        node = self._open[number]
        node.policy = self._ledger.settings.policy
        node.catch_up(version, self._ledger.news)
        return node

    def recover(self, places: Places) -> Array:
        """The templates themselves, for moving them to a cluster."""
        stores = {n: self.node(n, self._version()).store for n in NODES}
        columns = {n: store.shares_of(places) for n, store in stores.items()}
        return self._scheme.recover(stores[NODES[0]].keeper, columns)

    def databases(self) -> dict[str, Database]:
        return {f"node-{n}": self.node(n, self._version()).store.database for n in NODES}

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].store.database.close()

    def _quorum(self, version: Version) -> list[Node]:
        nodes = [self.node(number, version) for number in NODES]
        if not self._sessions or any(session.spent for session in self._sessions.values()):
            self._sessions = run_locally({node.id: node.agree_keys(NODES) for node in nodes})
        return nodes

    def _version(self) -> Version:
        with self._ledger.database.transaction():
            return self._ledger.version()
