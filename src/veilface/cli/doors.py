"""`watch`, and the groups `events` and `grants`."""

import signal
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

import veilface
from veilface.cli import events, grants
from veilface.cli.options import AsJson, ForResource, GalleryFolder, KeyFile, Models
from veilface.cli.output import Exit, emit, local_time, notice, report, say
from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.names import MAX_LENGTH, clean_name, clean_optional

if TYPE_CHECKING:
    from veilface.service.outcomes import Outcome
    from veilface.service.watch.visits import News

commands = typer.Typer()
commands.add_typer(events.commands, name="events", rich_help_panel="Doors")
commands.add_typer(grants.commands, name="grants", rich_help_panel="Doors")

_ARROWS = {"ahead": "  o  ", "left": "<<<  ", "right": "  >>>"}


@commands.command(rich_help_panel="Doors")
def watch(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            envvar="VEILFACE_CAMERA",
            help="A webcam's number, a video file, or an rtsp:// address.",
        ),
    ],
    resource: ForResource = None,
    name_only: Annotated[
        bool, typer.Option("--name-only", help="Name passers-by: no challenge, and never a grant.")
    ] = False,
    station: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The camera's name. Default: watch RESOURCE."),
    ] = None,
    mirrored: Annotated[
        bool, typer.Option("--mirrored", help="The camera swaps left and right.")
    ] = False,
    prompts: Annotated[
        bool,
        typer.Option("--prompts", help="Print the prompts as results, for a screen or a voice."),
    ] = False,
    key: KeyFile = None,
    folder: GalleryFolder = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Watch a door: challenge each visitor, and decide once for each visit."""
    from veilface.service.signin import SignIn
    from veilface.service.watch.camera import Camera
    from veilface.service.watch.visits import Watcher

    if resource is None and not name_only:
        raise InvalidInputError("say which door this is with --for RESOURCE, or use --name-only")
    resource = clean_optional(resource, "resource")
    station = clean_name(station or f"watch {resource or ''}"[:MAX_LENGTH], "station")
    held = veilface.load_key(key) if key else None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        veilface.Gallery.open(folder, models=models) as gallery,
        SignIn(gallery) as signin,
    ):
        gallery.checked_key(held)
        signin.warm_up()
        if (
            resource
            and (known := events.known_resources(gallery)) is not None
            and resource not in known
        ):
            notice(f"nobody is allowed at {resource} yet; see `veilface allow`")
        if not (name_only or signin.earns_grants):
            notice(f"the method {gallery.settings.method} earns no grants")
        with Camera(source, notice, mirrored=mirrored) as camera:
            watcher = Watcher(signin, station, resource, name_only=name_only, key=held)
            raise typer.Exit(_show_all(watcher.watch(camera.frames()), resource, prompts, as_json))


def _show_all(
    all_news: Iterable["News"], resource: str | None, prompts: bool, as_json: bool
) -> Exit:
    from veilface.service.outcomes import Outcome

    statuses, shown = set(), None
    for news in all_news:
        if isinstance(news, Outcome):
            statuses.add(_show(news, resource, as_json))
            shown = None
            continue
        if isinstance(news, PhotoError):
            cue = {"pose": None, "prompt": None, "coaching": news.problem}
            text = news.problem
        else:
            cue = {"pose": news.pose, "prompt": news.prompt, "coaching": news.coaching}
            text = f"{_ARROWS[news.pose]} {news.step}/{news.steps} {news.prompt}"
            text += f": {news.coaching}" if news.coaching else ""
        if shown != (shown := text):
            if prompts:
                report(as_json, cue, text)
            else:
                notice(text)
    if not statuses:
        notice("the video ended, and nobody had looked at the camera")
    return max(statuses, default=Exit.FAILED)


def _show(outcome: "Outcome", resource: str | None, as_json: bool) -> Exit:
    now, grant = datetime.now(UTC), outcome.grant
    if outcome:
        text, colour = f"{'granted' if grant else 'recognised'}: {outcome.person}", "green"
    elif outcome.refused:
        text, colour = f"refused: {outcome.message}", "red"
    else:
        text, colour = f"not decided: {outcome.message}", "yellow"
    if as_json:
        named = ("accepted", "person", "person_id", "reason", "message")
        record = {"time": now, "resource": resource} | {n: getattr(outcome, n) for n in named}
        emit(record | {"grant": grant and grant.token})
    else:
        say(f"{local_time(now)}  {text}", colour)
    return Exit.DONE if outcome else Exit.REFUSED if outcome.refused else Exit.FAILED
