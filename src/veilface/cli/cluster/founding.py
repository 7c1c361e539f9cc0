"""Setting a cluster up: `card`, `create`, `join`, `move`, `file` and `rotate`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from veilface.cli.cluster.options import (
    Addresses,
    DespiteAudit,
    Dimensions,
    Quorum,
    settings_from,
    warn_of_method,
)
from veilface.cli.options import AsJson, DatabaseUrl, GalleryFolder, MethodName, Models, Threshold
from veilface.cli.output import counted, notice, report
from veilface.core.errors import InvalidInputError
from veilface.core.folders import gallery_folder

commands = typer.Typer()


class Role(StrEnum):
    NODE = "node"
    AUTHORITY = "authority"
    EDGE = "edge"


@commands.command(rich_help_panel="Set up")
def card(
    role: Role,
    node: Annotated[int | None, typer.Option("--id", help="A node's id, from 1 to 15.")] = None,
    name: Annotated[str | None, typer.Option(help="An edge's name.")] = None,
    addresses: Addresses = None,
    database: DatabaseUrl = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """On each party's machine: make its key, and print its card for the operator."""
    from veilface.cluster.founding import new_party
    from veilface.cluster.membership.cards import (
        AuthorityCard,
        Card,
        EdgeCard,
        NodeCard,
        describe,
        to_json,
    )

    def make(certificate: bytes) -> Card:
        match role, node, name, addresses or []:
            case Role.NODE, int(number), None, [address]:
                return NodeCard(certificate=certificate, id=number, address=address)
            case Role.AUTHORITY, None, None, [_, *_] as several:
                return AuthorityCard(certificate=certificate, addresses=tuple(several))
            case Role.EDGE, None, str(text), []:
                return EdgeCard(certificate=certificate, name=text)
        raise InvalidInputError(
            "a node takes --id and one --address, the authority --address, and an edge --name"
        )

    made = new_party(gallery_folder(folder), make, None if role is Role.EDGE else database)
    _print(to_json(made), as_json)
    notice(f"this is {describe(made)}")


@commands.command(rich_help_panel="Set up")
def create(
    cards: Annotated[
        list[Path], typer.Argument(metavar="CARD...", help="The authority's and the nodes'.")
    ],
    quorum: Quorum = 3,
    method: MethodName = "shared",
    models: Models = None,
    dimensions: Dimensions = None,
    threshold: Threshold = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """On the operator's machine: make the operator's key, and print the signed cluster file."""
    from veilface.cluster.founding import found
    from veilface.cluster.membership.cards import describe, read_card
    from veilface.embedded.layout import is_embedded

    folder, settings = gallery_folder(folder), settings_from(method, models, dimensions, threshold)
    servers = [read_card(path) for path in cards]
    signed = found(folder, servers, settings, quorum=quorum)
    for server in servers:
        notice(f"admitted {describe(server)}")
    warn_of_method(signed)
    _print(signed, as_json)
    _show_operator(signed)
    if is_embedded(folder):
        notice("It has this gallery's settings. Once it runs, use `veilface cluster move`.")


@commands.command(rich_help_panel="Set up")
def join(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The signed cluster file.")],
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """On each party's machine: trust this cluster file, and from then on only its operator."""
    from veilface.cluster import founding
    from veilface.cluster.membership.cards import read_file

    signed = read_file(file)
    serial = founding.join(gallery_folder(folder), signed).serial
    report(as_json, {"serial": serial}, f"joined, with cluster file {serial}")
    _show_operator(signed)


@commands.command(rich_help_panel="Set up")
def move(
    despite_audit: DespiteAudit = False, folder: GalleryFolder = None, as_json: AsJson = False
) -> None:
    """Move the operator's embedded gallery to the cluster, and erase it here."""
    from veilface.cluster.edge import moving

    moved = moving.move(gallery_folder(folder), despite_audit=despite_audit)
    text = f"moved {counted(moved, 'person', 'people')}; older backups still hold every template"
    report(as_json, {"people": moved}, text)


@commands.command("file", rich_help_panel="Set up")
def print_file(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Print the cluster file that this party holds."""
    from veilface.cluster.membership.party import Party

    _print(Party.open(gallery_folder(folder)).signed(), as_json)


@commands.command(rich_help_panel="Keys")
def rotate(
    addresses: Addresses = None, folder: GalleryFolder = None, as_json: AsJson = False
) -> None:
    """Make this party a new key, and print its card. The old one works until `cluster admit`."""
    from veilface.cluster.founding import renew_card
    from veilface.cluster.membership.cards import describe, to_json

    made = renew_card(gallery_folder(folder), addresses or ())
    _print(to_json(made), as_json)
    notice(f"once admitted, this is {describe(made)}")


def _print(document: bytes, on_one_line: bool) -> None:
    import msgspec

    sys.stdout.buffer.write(
        msgspec.json.format(document, indent=-1) + b"\n" if on_one_line else document
    )


def _show_operator(signed: bytes) -> None:
    from veilface.cluster.membership.cards import fingerprint
    from veilface.cluster.membership.charter import read_signed

    key = read_signed(signed).operators[-1].public
    notice(f"the operator's key has the fingerprint {fingerprint(key)}")
