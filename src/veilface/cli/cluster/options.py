"""Options that several of the cluster's commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from veilface.cli.output import notice
from veilface.core.methods import METHODS
from veilface.core.settings import Settings

CardFile = Annotated[
    Path, typer.Argument(metavar="CARD", help="A file with what `cluster card` printed.")
]
Addresses = Annotated[
    list[str] | None,
    typer.Option(
        "--address",
        metavar="HOST:PORT",
        help="Where the others reach it. The authority has one for each of its processes.",
    ),
]
DespiteAudit = Annotated[
    bool, typer.Option("--despite-audit", help="Move even if the audit trail fails its check.")
]
Quorum = Annotated[int, typer.Option(help="3, 5 or 7 nodes answer; 1, 2 or 3 learn nothing.")]
Dimensions = Annotated[
    int | None, typer.Option(help="For your own vectors, with --threshold, and no model.")
]


def settings_from(
    method: str, models: str | None, dimensions: int | None, threshold: float | None
) -> Callable[[], Settings]:
    from veilface.recognizers.loading import new_settings

    return lambda: new_settings(method, None, models, dimensions, threshold)[0]


def warn_of_method(signed: bytes) -> None:
    from veilface.cluster.membership.charter import read_signed

    charter = read_signed(signed)
    if (method := charter.settings.method) != "shared":
        nodes = f"{len(charter.nodes)} nodes, wherever they run"
        notice(f"{method} is {METHODS[method].summary.format(nodes=nodes)}")
