"""Looking after a running cluster, and changing who belongs to it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from veilface.cli.cluster.options import CardFile
from veilface.cli.options import AsJson, GalleryFolder
from veilface.cli.output import Exit, counted, emit, local_time, notice, report, say, table
from veilface.core.errors import InvalidInputError
from veilface.core.folders import gallery_folder
from veilface.core.names import clean_resources

if TYPE_CHECKING:
    from veilface.cluster.authority.upkeep import ClusterStatus
    from veilface.cluster.edge.admin import Admin
    from veilface.cluster.edge.operating import Published
    from veilface.cluster.membership.cards import Card

commands = typer.Typer()


@commands.command(rich_help_panel="Operate")
def status(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """List the parties, and have each node check its shares."""
    with _admin(folder) as admin:
        _show(admin, admin.inspect(), as_json)


@commands.command(rich_help_panel="Operate")
def repair(
    drop_unknown: Annotated[
        bool,
        typer.Option("--drop-unknown", help="Erase the shares that a restored authority lost."),
    ] = False,
    drop_lost: Annotated[
        bool, typer.Option("--drop-lost", help="Erase the templates that too few nodes hold.")
    ] = False,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Have each node replace its damaged or missing shares, with the others' help."""
    with _admin(folder) as admin:
        _show(
            admin, admin.inspect(mend=True, drop_parked=drop_unknown, drop_lost=drop_lost), as_json
        )


@commands.command(rich_help_panel="Operate")
def refresh(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Make all shares anew, so that any stolen before now fit none that are stolen later."""
    with _admin(folder) as admin:
        nodes = admin.refresh()
    report(as_json, {"nodes": nodes}, f"refreshed nodes {', '.join(map(str, nodes))}")


@commands.command(rich_help_panel="Operate")
def configure(
    refresh_hours: Annotated[
        float | None, typer.Option(help="Refresh this often; 0 is never. At first: 24.")
    ] = None,
    patience: Annotated[
        float | None, typer.Option(help="Seconds to answer a ping in. At first: 0.7.")
    ] = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Change the schedule of refreshes, or how soon a silent server counts as down."""
    fields = {"refresh_hours": refresh_hours, "patience_seconds": patience}
    given = {name: value for name, value in fields.items() if value is not None}
    if not given:
        raise InvalidInputError("give --refresh-hours or --patience")
    with _admin(folder) as admin:
        _announce(admin.operator.configure(**given), "configured", as_json)


@commands.command(rich_help_panel="Members")
def add_node(card: CardFile, folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Admit a node. Once it has joined and runs, it gets its shares by itself."""
    from veilface.cluster.membership.cards import NodeCard, read_card

    node = read_card(card)
    if not isinstance(node, NodeCard):
        raise InvalidInputError(f"{card} is the card of {node.label}, not of a node")
    with _admin(folder) as admin:
        _announce(admin.operator.add(node), _admitted(node), as_json)


@commands.command(rich_help_panel="Members")
def remove_node(
    node: Annotated[int, typer.Argument(metavar="ID", help="The node's id.")],
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Remove a node, and refresh without it, which makes its shares worthless."""
    with _admin(folder) as admin:
        _announce(admin.remove_node(node), f"removed node {node}; destroy its data", as_json)


@commands.command(rich_help_panel="Members")
def add_edge(
    card: CardFile,
    resources: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="RESOURCE", help="It may authenticate there. Repeatable."),
    ] = None,
    anywhere: Annotated[
        bool, typer.Option("--anywhere", help="It may authenticate for any resource, or none.")
    ] = False,
    administers: Annotated[
        bool, typer.Option("--admin", help="It may enrol, forget, allow and read the audit trail.")
    ] = False,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Admit an edge, with these rights and no others."""
    from msgspec import structs

    from veilface.cluster.membership.cards import EdgeCard, read_card

    edge = read_card(card)
    if not isinstance(edge, EdgeCard):
        raise InvalidInputError(f"{card} is the card of {edge.label}, not of an edge")
    if not (resources or anywhere or administers):
        raise InvalidInputError("give it a right: --for RESOURCE, --anywhere or --admin")
    rights = {"resources": clean_resources(resources), "anywhere": anywhere, "admin": administers}
    with _admin(folder) as admin:
        _announce(admin.operator.add(structs.replace(edge, **rights)), _admitted(edge), as_json)


@commands.command(rich_help_panel="Members")
def remove_edge(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The edge's name.")],
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Revoke an edge's key, at once."""
    with _admin(folder) as admin:
        _announce(admin.operator.remove(f"edge {name}"), f"revoked edge {name}", as_json)


@commands.command(rich_help_panel="Keys")
def admit(card: CardFile, folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Pin a party's new card in place of its old one."""
    from veilface.cluster.membership.cards import read_card

    new = read_card(card)
    with _admin(folder) as admin:
        text = _admitted(new, "unless it is a running server, have it")
        _announce(admin.operator.replace(new), text, as_json)


@commands.command(rich_help_panel="Keys")
def rotate_operator(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Replace the key that signs the cluster file."""
    with _admin(folder) as admin:
        text = "the operator has a new key; back this folder up again"
        _announce(admin.operator.rotate_key(), text, as_json)


@contextmanager
def _admin(folder: Path | None) -> Iterator["Admin"]:
    from veilface.cluster.edge.admin import Admin

    with closing(Admin(gallery_folder(folder))) as admin:
        yield admin


def _admitted(card: "Card", advice: str = "have it") -> str:
    from veilface.cluster.membership.cards import describe

    return f"admitted {describe(card)}; {advice} `cluster join` what `veilface cluster file` prints"


def _announce(published: "Published", text: str, as_json: bool) -> None:
    report(as_json, published._asdict(), text)
    for server in published.unreached:
        notice(f"{server} was not reached; it learns this from the others, unless its key changed")


def _show(admin: "Admin", found: "ClusterStatus", as_json: bool) -> None:
    charter = admin.charter
    rights = {
        edge.name: ["administer"] * edge.admin
        + ["authenticate anywhere"] * edge.anywhere
        + [f"authenticate for {resource}" for resource in edge.resources]
        for edge in charter.edges
    }
    keys = {card.label.removeprefix("the "): card.fingerprint for card in charter.members}
    sound = sum(not node.problem for node in found.nodes)
    if as_json:
        emit(
            {
                "serial": charter.serial,
                "quorum": charter.quorum,
                "available": sound >= charter.quorum,
                "refreshed": found.refreshed,
                "authority": charter.authority.addresses,
                "nodes": [node._asdict() for node in found.nodes],
                "lost": found.lost,
                "keys": keys,
                "edges": [{"name": name, "rights": held} for name, held in rights.items()],
            }
        )
    else:
        rows = [("authority", ", ".join(charter.authority.addresses), "answers")]
        rows += [(f"node {n.id}", n.address, n.problem or "sound") for n in found.nodes]
        rows += [(f"edge {name}", "", ", ".join(held)) for name, held in rights.items()]
        table(("party", "address", "key", "state"), ((p, at, keys[p], s) for p, at, s in rows))
        say(
            f"{sound} of {len(found.nodes)} nodes are sound, and it takes {charter.quorum}. "
            f"Shares date from {local_time(found.refreshed)}. Cluster file {charter.serial}."
        )
    if parked := max(node.parked for node in found.nodes):
        notice(
            f"the authority knows nothing of {counted(parked, 'template')}: restore a later "
            "backup of it, or erase them with `veilface cluster repair --drop-unknown`"
        )
    if found.lost:
        notice(
            f"too few nodes hold a template of {counted(len(found.lost), 'person', 'people')} "
            f"({', '.join(found.lost[:5])}): restore later backups of nodes, or give them up with "
            "`veilface cluster repair --drop-lost`, and enrol them again"
        )
    raise typer.Exit(Exit.DONE if sound == len(found.nodes) else Exit.FAILED)
