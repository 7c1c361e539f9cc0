"""`serve`, `admin-link` and `api-key`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import veilface
from veilface.cli.enrolling import open_or_create
from veilface.cli.options import AsJson, GalleryFolder, Models
from veilface.cli.output import emit_all, local_time, notice, report, say, table
from veilface.core.errors import InvalidInputError, UnavailableError

if TYPE_CHECKING:
    from veilface.service.web.store.keys import Keys

commands = typer.Typer()
api_key = typer.Typer(help="Make, list and revoke the service's API keys.", no_args_is_help=True)
commands.add_typer(api_key, name="api-key", rich_help_panel="Serve")
_PORT = 8000
_CONSOLE = "console"
_LINK_LASTS = "It works once, within an hour; `veilface admin-link` makes another."


@commands.command(rich_help_panel="Serve")
def serve(
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port; 0 takes any free one.")
    ] = _PORT,
    host: Annotated[
        str, typer.Option(help="The address. Any but loopback needs TLS or --proxy.")
    ] = "127.0.0.1",
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A certificate, in PEM.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its private key.")] = None,
    proxy: Annotated[
        str | None, typer.Option(metavar="URL", help="The https address of a proxy in front.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=64, help="Processes that answer.")] = 1,
    queue: Annotated[
        int, typer.Option(min=2, help="Requests with photos that a worker holds at once.")
    ] = 32,
    grant_seconds: Annotated[int, typer.Option(help="How long a grant lasts.")] = 15,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With cipher-lda, the gallery's key.")
    ] = None,
    folder: GalleryFolder = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Serve REST, the web pages and CompreFace's API."""
    from veilface.service.web.server import Listener
    from veilface.service.web.service import Service, Setup
    from veilface.service.web.store.keys import Role

    proxy = proxy and proxy.removesuffix("/")
    listener = Listener(host, port, tls_cert, tls_key, proxy)
    setup = Setup(folder, models, key, proxy, queue, grant_seconds)
    with listener.bind() as bound:
        address, link = listener.address(bound), None
        # A rehearsal, so that a fault is one clear error and not a worker that keeps restarting.
        with open_or_create(folder, models) as gallery, Service(gallery, setup) as service:
            with suppress(UnavailableError):  # A cluster may come up later.
                gallery.find_audit(limit=0)  # Its edge must have the right to administer.
            service.preferences.set_address(address)
            if not any(k.role is Role.ADMIN and not k.unclaimed for k in service.keys.all()):
                link = service.keys.add(gallery, _CONSOLE, Role.ADMIN, link=True).link(address)
        report(as_json, {"url": address, "admin_link": link}, f"serving at {address}")
        if link and not as_json:
            say(f"admin console: {link}")
            notice(_LINK_LASTS)
        listener.run(bound, setup, workers)


@commands.command(rich_help_panel="Serve")
def admin_link(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Print a one-time link that signs you in to the admin console."""
    from veilface.service.web.store.keys import Keys, Role
    from veilface.service.web.store.preferences import Preferences
    from veilface.service.web.store.tables import Store

    with veilface.Gallery.open(folder) as gallery:
        store = Store(gallery)
        address = Preferences(store).address() or f"http://127.0.0.1:{_PORT}"
        link = Keys(store).add(gallery, _CONSOLE, Role.ADMIN, link=True).link(address)
    report(as_json, {"admin_link": link}, link)
    notice(_LINK_LASTS)


@api_key.command("add")
def add_key(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Such as front-door.")],
    role: Annotated[
        Literal["admin", "enrol", "authenticate", "monitor", "compreface"],
        typer.Option(help="What it may do."),
    ],
    resources: Annotated[
        list[str] | None,
        typer.Option("--for", metavar="RESOURCE", help="Serve only this. May be repeated."),
    ] = None,
    attended: Annotated[
        bool, typer.Option("--attended", help="Somebody watches: a still photo earns a grant.")
    ] = False,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Make a key, and print its secret. It cannot be shown again."""
    from veilface.service.web.store.keys import Role

    with _keys(folder) as (gallery, keys):
        issued = keys.add(gallery, name, Role(role), resources or (), attended=attended)
    report(as_json, issued._asdict(), issued.secret)


@api_key.command("list")
def list_keys(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """List the keys that work."""
    with _keys(folder) as (_, keys):
        found = keys.all()
    if as_json:
        return emit_all(found)
    rows = (
        (
            key.id,
            key.name,
            key.role + ", attended" * key.attended + ", unopened link" * key.unclaimed,
            ", ".join(key.resources),
            key.expires and local_time(key.expires),
        )
        for key in found
    )
    return table(("id", "name", "role", "only for", "expires"), rows)


@api_key.command("revoke")
def revoke_key(
    key_id: Annotated[str, typer.Argument(metavar="ID", help="As `api-key list` shows it.")],
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Revoke a key. A running service refuses it at once."""
    with _keys(folder) as (gallery, keys):
        revoked = keys.revoke(gallery, key_id)
    if revoked is None:
        raise InvalidInputError(f"no key has the id {key_id}; see `veilface api-key list`")
    report(as_json, revoked, f"revoked a key of {revoked.name}")


@contextmanager
def _keys(folder: Path | None) -> Iterator[tuple["veilface.Gallery", "Keys"]]:
    from veilface.service.web.store.keys import Keys
    from veilface.service.web.store.tables import Store

    with veilface.Gallery.open(folder) as gallery:
        yield gallery, Keys(Store(gallery))
