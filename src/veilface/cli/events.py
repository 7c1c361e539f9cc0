"""`events`: where decisions are sent."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import veilface
from veilface.cli.options import AsJson, GalleryFolder
from veilface.cli.output import Exit, emit, notice, report, table
from veilface.core.errors import ForbiddenError, InvalidInputError
from veilface.core.hosts import is_loopback
from veilface.core.names import clean_optional, clean_resources

if TYPE_CHECKING:
    from veilface.service.events.mqtt import Broker
    from veilface.service.events.webhook import Webhook

commands = typer.Typer(
    no_args_is_help=True, help="Send each decision to webhooks and MQTT brokers."
)

GrantsFor = Annotated[
    list[str] | None,
    typer.Option(metavar="RESOURCE", help="Also send this resource's grants. Repeat it for more."),
]
Authorities = Annotated[
    Path | None,
    typer.Option(
        "--ca", metavar="FILE", help="Trust these certificates, not the system's.", dir_okay=False
    ),
]


@commands.command()
def webhook(
    url: Annotated[str, typer.Argument(metavar="URL", help="Where to POST each event.")],
    grants_for: GrantsFor = None,
    ca: Authorities = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Add a webhook, and show its signing secret this once."""
    from veilface.service.events.outbox import Outbox
    from veilface.service.events.webhook import Webhook

    hook = Webhook(url=url, grants_for=clean_resources(grants_for), ca=_certificates(ca))
    with veilface.Gallery.open(folder) as gallery:
        id_ = Outbox(gallery).add(hook)
    _warn_if_readable(hook)
    text = f"added {id_}; give the receiver this secret: {hook.secret}"
    report(as_json, {"id": id_, "secret": hook.secret}, text)


@commands.command()
def mqtt(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="mqtt://USER@HOST:PORT, or mqtts:// for TLS.")
    ],
    grants_for: GrantsFor = None,
    prefix: Annotated[str, typer.Option(help="The first level of each topic.")] = "veilface",
    discovery: Annotated[
        str, typer.Option(metavar="PREFIX", help="Home Assistant's prefix, or off.")
    ] = "homeassistant",
    ca: Authorities = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Add an MQTT broker. Its password is typed, or comes from VEILFACE_MQTT_PASSWORD."""
    from msgspec.structs import replace

    from veilface.service.events.destination import DeliveryError
    from veilface.service.events.mqtt import Broker
    from veilface.service.events.outbox import Outbox

    broker = Broker(
        url=url,
        grants_for=clean_resources(grants_for),
        ca=_certificates(ca),
        password=os.environ.get("VEILFACE_MQTT_PASSWORD"),
        prefix=prefix,
        discovery=None if discovery == "off" else discovery,
    )
    if (
        broker.parts.username
        and not (broker.parts.password or broker.password)
        and sys.stdin.isatty()
    ):
        broker = replace(broker, password=typer.prompt("Password", hide_input=True, err=True))
    with veilface.Gallery.open(folder) as gallery:
        resources = sorted({*(known_resources(gallery) or ()), *broker.grants_for})
        try:
            broker.announce(resources)
        except DeliveryError as error:
            raise DeliveryError(f"{broker!r} was not added: {error}") from None
        id_ = Outbox(gallery).add(broker)
    _warn_if_readable(broker)
    topics = {resource: broker.topic(resource, "event") for resource in resources}
    report(as_json, {"id": id_, "topics": topics}, f"added {id_}")
    if topics and not as_json:
        table(("resource", "topic"), topics.items())


@commands.command("list")
def list_(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Show where events go, and how many wait."""
    from veilface.service.events.outbox import Outbox

    with veilface.Gallery.open(folder) as gallery:
        listed = Outbox(gallery).destinations()
    rows = [(i, repr(to), to.grants_for, waiting, problem) for i, to, waiting, problem in listed]
    header = ("id", "to", "grants_for", "waiting", "problem")
    if as_json:
        for row in rows:
            emit(dict(zip(header, row, strict=True)))
    elif rows:
        table(header, ((i, to, ", ".join(resources), *rest) for i, to, resources, *rest in rows))
    else:
        notice("events go nowhere yet; try `veilface events webhook URL`, or `mqtt URL`")


@commands.command()
def remove(
    id_: Annotated[str, typer.Argument(metavar="ID", help="As `events list` shows it.")],
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Stop sending to a destination, and drop what waits for it."""
    from veilface.service.events.outbox import Outbox

    with veilface.Gallery.open(folder) as gallery:
        Outbox(gallery).remove(id_)
    report(as_json, {"id": id_, "removed": True}, f"removed {id_}")


@commands.command("test")
def try_out(
    resource: Annotated[
        str | None, typer.Option("--for", metavar="RESOURCE", help="The event's resource.")
    ] = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Send a test event to every destination now, and say how it went."""
    from veilface.service.events.destination import DeliveryError
    from veilface.service.events.event import Event, Kind
    from veilface.service.events.outbox import Outbox

    event = Event(kind=Kind.TEST, resource=clean_optional(resource, "resource"))
    with veilface.Gallery.open(folder) as gallery:
        listed = Outbox(gallery).destinations()
    if not listed:
        raise InvalidInputError("events go nowhere yet; try `veilface events webhook URL`")
    status = Exit.DONE
    for id_, destination, *_ in listed:
        problem = None
        try:
            destination.send(event)
        except DeliveryError as error:
            problem, status = str(error), Exit.FAILED
        text = f"{id_}  {destination!r}: {problem or 'delivered'}"
        report(as_json, {"id": id_, "delivered": not problem, "problem": problem}, text)
    raise typer.Exit(status)


def known_resources(gallery: "veilface.Gallery") -> set[str] | None:
    """Those at which anybody is allowed; None at a cluster's edge that may not list people."""
    try:
        return gallery.resources()
    except ForbiddenError:
        return None


def _certificates(file: Path | None) -> str | None:
    from veilface.storage.files import explained

    if file is None:
        return None
    with explained(f"read {file}"), file.open("rb") as opened:
        return opened.read(1 << 20).decode("ascii", "ignore")


def _warn_if_readable(destination: "Webhook | Broker") -> None:
    if not (destination.secure or is_loopback(destination.parts.hostname or "")):
        notice(f"the network can read these events; {destination.SCHEMES[1]}:// would hide them")
