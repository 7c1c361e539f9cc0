"""A whole cluster on this machine, for trying and testing. It protects no more than embedded."""

import random
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from veilface.cluster.founding import found, join, new_party
from veilface.cluster.membership.cards import AuthorityCard, Card, NodeCard
from veilface.cluster.membership.charter import read_signed
from veilface.cluster.membership.party import Party
from veilface.core.errors import InvalidInputError, UnavailableError, VeilfaceError
from veilface.core.settings import Settings
from veilface.embedded.layout import party_marker

# Below the ports that outgoing connections take, so that they are still free the next time.
_PORTS = range(20_000, 32_000)


def free_addresses() -> Iterator[str]:
    for port in random.SystemRandom().sample(_PORTS, len(_PORTS)):
        with suppress(OSError):
            socket.create_server(("127.0.0.1", port)).close()
            yield f"127.0.0.1:{port}"


class LocalCluster:
    """The servers' folders lie in the operator's, which is the gallery."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: dict[str, subprocess.Popen[str]] = {}

    @property
    def exists(self) -> bool:
        return party_marker(self.folder).exists()

    def folder_of(self, server: str) -> Path:
        """A server is "authority", or "node-" and its id."""
        return self.folder / "cluster" / server

    def create(
        self,
        nodes: int,
        settings: Callable[[], Settings],
        database: Callable[[str], str | None] = lambda server: None,
        **rules: Any,
    ) -> None:
        addresses = free_addresses()
        makers: dict[str, Callable[..., Card]] = {
            "authority": partial(AuthorityCard, addresses=(next(addresses),)),
            **{
                f"node-{node}": partial(NodeCard, id=node, address=next(addresses))
                for node in range(1, nodes + 1)
            },
        }
        self._discard_unfinished()
        try:
            cards = [
                new_party(self.folder_of(server), partial(_card, make), database(server))
                for server, make in makers.items()
            ]
            found(self.folder, cards, settings, **rules)
        except VeilfaceError:
            self._discard_unfinished()
            raise

    def servers(self) -> dict[str, AuthorityCard | NodeCard]:
        """Those of the cluster file whose folders are here."""
        charter = read_signed(Party.open(self.folder).signed())
        cards = {"authority": charter.authority} | {
            f"node-{n}": c for n, c in charter.nodes.items()
        }
        here = {name: card for name, card in cards.items() if self.folder_of(name).exists()}
        if not here:
            raise InvalidInputError(f"the cluster of {self.folder} runs on other machines")
        return here

    def arguments(self, server: str) -> list[str]:
        return [server.partition("-")[0], "--gallery", str(self.folder_of(server))]

    def start(self, *servers: str) -> None:
        """Return once each is listening or has failed. They end when this process does."""
        for server in servers:
            join(self.folder_of(server), Party.open(self.folder).signed())
            self.processes[server] = subprocess.Popen(
                [sys.executable, "-m", "veilface", *self.arguments(server), "--json", "--tied"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        for server in servers:
            output = self.processes[server].stdout
            if not (output and output.readline()):
                self.stop(server)
        charter = read_signed(Party.open(self.folder).signed())
        failed = [server for server in servers if server not in self.processes]
        if "authority" in failed or len(charter.nodes) - len(failed) < charter.quorum:
            raise UnavailableError(f"{' and '.join(failed)} did not start")

    def stop(self, *servers: str) -> None:
        for server in servers or list(self.processes):
            with self.processes.pop(server) as process:
                process.kill()

    def _discard_unfinished(self) -> None:
        """Servers that never joined hold nothing."""
        for marker in self.folder.glob("cluster/*/stores/party"):
            party = Party.open(marker.parents[1])
            if not party.file.exists():
                shutil.rmtree(party.layout.keys)
                shutil.rmtree(party.layout.folder)


def _card(make: Callable[..., Card], certificate: bytes) -> Card:
    return make(certificate=certificate)
