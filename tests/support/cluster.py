"""Real clusters on loopback, and ways to mistreat them."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.support.relay import Relay
from tests.support.waiting import eventually
from veilface.cluster.edge.admin import Admin
from veilface.cluster.founding import join, new_party
from veilface.cluster.local import LocalCluster, free_addresses
from veilface.cluster.membership.cards import EdgeCard
from veilface.cluster.membership.party import Party
from veilface.cluster.network import Network
from veilface.core.policy import Policy
from veilface.core.settings import Settings
from veilface.embedded.layout import SERVER
from veilface.node.store import ShareStore
from veilface.storage.database import Database
from veilface.storage.sealing import SealingKey
from veilface.vaults.schemes import scheme_for

PLENTY = 10**9
UNLIMITED = Policy(0.5, 0.5, 0.5, 0.05, PLENTY, 30, PLENTY, PLENTY, PLENTY, PLENTY)
UNHURRIED = 5  # Seconds of patience, so that a busy machine is not taken for a dead node.


class Cluster(LocalCluster):
    def __init__(self, folder):
        super().__init__(folder)
        self.relays = {}

    def arguments(self, server):
        relay = self.relays.get(server)
        return super().arguments(server) + (["--listen", relay.back] if relay else [])

    def relay_all(self, delay=0.0):
        for (server, card), back in zip(self.servers().items(), free_addresses(), strict=False):
            self.relays[server] = Relay(card.addresses[0], back, delay)

    @contextmanager
    def failing(self, server, how):
        if how == "killed":
            self.stop(server)
            yield
            self.start(server)
        elif how == "stopped":
            self.processes[server].send_signal(signal.SIGSTOP)
            yield
            self.processes[server].send_signal(signal.SIGCONT)
        else:
            self.relays[server].cut = True
            yield
            self.relays[server].cut = False

    def admin(self):
        return closing(Admin(self.folder))

    def wait_until_sound(self):
        def sound():
            with self.admin() as admin:
                return not any(node.problem for node in admin.inspect().nodes)

        eventually(sound)

    def add_edge(self, name, **rights):
        folder = self.folder.with_name(name)
        card = new_party(folder, lambda key: EdgeCard(certificate=key, name=name, **rights))
        with self.admin() as admin:
            admin.operator.add(card)
        join(folder, Party.open(self.folder).signed())
        return folder

    def acting_as(self, server):
        """What somebody who has taken that server over can do."""
        return closing(Network(Party.open(self.folder_of(server))))

    @contextmanager
    def store(self, node):
        party = Party.open(self.folder_of(f"node-{node}"))
        with closing(Database.open(party.database)) as database, self.admin() as admin:
            key = SealingKey.load(party.layout.key(SERVER))
            yield ShareStore(database, key, node, scheme_for(admin.charter.settings))


@contextmanager
def running(folder, nodes=4, method="shared", policy=UNLIMITED, *, delay=None, **options):
    """`delay`, even of 0, puts a relay in front of every server."""
    cluster = Cluster(folder)
    settings = options.pop("settings", None) or Settings(method, 128, policy, None)
    cluster.create(nodes, lambda: settings, **{"patience_seconds": UNHURRIED} | options)
    try:
        if delay is not None:
            cluster.relay_all(delay)
        cluster.start(*cluster.servers())
        yield cluster
    finally:
        cluster.stop()
        for relay in cluster.relays.values():
            relay.close()


@contextmanager
def postgres():
    """Start a server; yield a function that makes a database and gives its URL."""
    debian = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not (initdb := debian or shutil.which("initdb")):
        pytest.skip("PostgreSQL is not installed")
    import psycopg

    address, numbers = next(free_addresses()), itertools.count()
    user = {"user": "nobody"} if os.geteuid() == 0 else {}  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as data:
        if user:
            shutil.chown(data, "nobody")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": data, **user}
        subprocess.run(
            [initdb, "-D", data, "-U", "test", "-A", "trust", "-N", "-E", "UTF8"],
            check=True,
            **quiet,
        )
        options = ["-D", data, "-h", "127.0.0.1", "-p", address.partition(":")[2], "-k", "", "-F"]
        with subprocess.Popen([Path(initdb).with_name("postgres"), *options], **quiet) as server:

            def new_database(_=None):
                name = f"d{next(numbers)}"
                with psycopg.connect(
                    f"postgresql://test@{address}/postgres", autocommit=True
                ) as db:
                    db.execute(f"CREATE DATABASE {name}")
                return f"postgresql://test@{address}/{name}"

            ready = [Path(initdb).with_name("pg_isready"), "-qd", f"postgresql://test@{address}"]
            try:
                eventually(lambda: subprocess.run(ready).returncode == 0)
                yield new_database
            finally:
                server.send_signal(signal.SIGQUIT)
