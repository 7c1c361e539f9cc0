"""The commands that keep running: `node`, `authority` and `cluster up`."""

import logging
import os
import shlex
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Annotated

import typer

from veilface.cli.cluster.options import (
    DespiteAudit,
    Dimensions,
    Quorum,
    settings_from,
    warn_of_method,
)
from veilface.cli.options import AsJson, GalleryFolder, MethodName, Models, Threshold
from veilface.cli.output import counted, emit, notice, report, say, table
from veilface.core.errors import InvalidInputError, UnavailableError
from veilface.core.folders import gallery_folder

servers = typer.Typer()
local = typer.Typer()
Listen = Annotated[
    str | None,
    typer.Option(
        metavar="HOST[:PORT]", help="Such as 0.0.0.0. Default: loopback, its card's port."
    ),
]
Tied = Annotated[bool, typer.Option("--tied", hidden=True)]  # End when standard input does.


@servers.command(rich_help_panel="Cluster")
def node(
    listen: Listen = None, folder: GalleryFolder = None, as_json: AsJson = False, tied: Tied = False
) -> None:
    """Run a cluster's node, which holds one share of every template."""
    _run("node", gallery_folder(folder), listen, as_json, tied)


@servers.command(rich_help_panel="Cluster")
def authority(
    listen: Listen = None, folder: GalleryFolder = None, as_json: AsJson = False, tied: Tied = False
) -> None:
    """Run a cluster's authority, which knows people and permissions but no face."""
    _run("authority", gallery_folder(folder), listen, as_json, tied)


@local.command(rich_help_panel="Try")
def up(
    nodes: Annotated[
        int | None, typer.Option(min=3, max=15, help="For a new cluster. Default: 4.")
    ] = None,
    quorum: Quorum = 3,
    move: Annotated[
        bool, typer.Option("--move", help="Move the folder's embedded gallery into it, for good.")
    ] = False,
    despite_audit: DespiteAudit = False,
    method: MethodName = "shared",
    models: Models = None,
    dimensions: Dimensions = None,
    threshold: Threshold = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Run a whole cluster on this machine, and make --gallery point at it."""
    from veilface.cluster.edge import moving
    from veilface.cluster.local import LocalCluster
    from veilface.cluster.membership.cards import NodeCard
    from veilface.cluster.membership.party import Party
    from veilface.embedded.layout import holds_gallery, is_embedded

    cluster = LocalCluster(gallery_folder(folder))
    embedded = holds_gallery(cluster.folder) and is_embedded(cluster.folder)
    if embedded and not move:
        raise InvalidInputError(
            f"{cluster.folder} holds an embedded gallery; choose another folder with --gallery, "
            "or pass --move, after which it works only while the cluster runs"
        )
    if not cluster.exists:
        settings = settings_from(method, models, dimensions, threshold)
        cluster.create(nodes or max(4, quorum), settings, quorum=quorum)
    cards = cluster.servers()
    warn_of_method(Party.open(cluster.folder).signed())
    if nodes not in (None, len(cards) - 1):
        notice(f"this cluster has {len(cards) - 1} nodes; add-node and remove-node change that")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        cluster.start(*cards)
        if embedded:
            moved = moving.move(cluster.folder, despite_audit=despite_audit)
            notice(f"moved {counted(moved, 'person', 'people')}")
        listed = {
            server: {
                "id": card.id if isinstance(card, NodeCard) else None,
                "pid": cluster.processes[server].pid,
                "address": card.addresses[0],
                "folder": cluster.folder_of(server),
            }
            for server, card in cards.items()
            if server in cluster.processes
        }
        if as_json:
            emit({"authority": listed.pop("authority"), "nodes": list(listed.values())})
        else:
            rows = ((name, row["pid"], row["address"]) for name, row in listed.items())
            table(("server", "pid", "address"), rows)
            say(f"{cluster.folder} now uses this cluster. Ctrl-C stops it, and keeps its data.")
        while cluster.processes:
            time.sleep(0.2)
            for server in [s for s, p in cluster.processes.items() if p.poll() is not None]:
                cluster.stop(server)
                again = shlex.join(["veilface", *cluster.arguments(server)])
                notice(f"{server} has ended; `{again}` starts it again")
    except KeyboardInterrupt:
        pass
    finally:
        cluster.stop()


def _run(role: str, folder: Path, listen: str | None, as_json: bool, tied: bool) -> None:
    from veilface.cluster.running import published_port, start

    logging.basicConfig(format=f"{folder.name if tied else role}: %(message)s")
    logging.getLogger("veilface").setLevel(logging.INFO)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    network, address = start(folder, role, listen)
    label = network.own.label
    report(as_json, {"party": label, "address": str(address)}, f"{label} is listening at {address}")
    if tied:
        threading.Thread(target=_end_with_input, daemon=True).start()
    port = published_port(network.own)
    while published_port(network.own) in (port, address.port):  # `own` raises once it is removed.
        time.sleep(1)
    raise UnavailableError(f"the cluster file gives {label} another port; start it again")


def _end_with_input() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(0)
