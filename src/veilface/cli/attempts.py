"""`verify` and `identify`."""

import sys
from collections.abc import Iterable, Iterator
from typing import Annotated

import typer

import veilface
from veilface.cli.options import (
    AsJson,
    EnrolledName,
    ForResource,
    GalleryFolder,
    KeyFile,
    Models,
    Photos,
)
from veilface.cli.output import Exit, complain, emit, progress_bar, say
from veilface.core.decision import Decision
from veilface.core.errors import PhotoError, VeilfaceError

commands = typer.Typer()
Outcome = Decision | VeilfaceError


@commands.command(rich_help_panel="Recognise")
def verify(
    name: EnrolledName,
    photo: Annotated[str, typer.Argument(metavar="PHOTO", help="A picture file.")],
    resource: ForResource = None,
    key: KeyFile = None,
    folder: GalleryFolder = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Check that a photo shows the named person."""

    def outcomes() -> Iterator[Outcome]:
        with veilface.Gallery.open(folder, models=models) as gallery:
            yield gallery.verify(name, photo, resource=resource, key=key)

    _show_all([photo], outcomes(), as_json)


@commands.command(rich_help_panel="Recognise")
def identify(
    photos: Photos,
    resource: ForResource = None,
    key: KeyFile = None,
    folder: GalleryFolder = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Say who each photo shows, if it is anybody enrolled."""

    def outcomes() -> Iterator[Outcome]:
        with veilface.Gallery.open(folder, models=models) as gallery:
            yield from gallery.identify_each(photos, resource=resource, key=key)

    _show_all(photos, outcomes(), as_json)


def _show_all(photos: list[str], outcomes: Iterable[Outcome], as_json: bool) -> None:
    statuses: list[Exit] = []
    # On a terminal, the lines themselves show the progress.
    with progress_bar("Identifying", len(photos) > 1 and not sys.stdout.isatty()) as advance:
        try:
            for photo, outcome in zip(photos, outcomes, strict=True):
                statuses.append(_show(photo, outcome, as_json))
                advance(len(statuses), len(photos))
        except PhotoError as error:
            statuses.append(_show(photos[len(statuses)], error, as_json))
        except VeilfaceError as error:  # It is not this photo's fault, so the rest share its fate.
            complain(error)
            for photo in photos[len(statuses) :] if as_json else ():
                _show(photo, error, as_json)
            statuses.append(Exit.FAILED)
    raise typer.Exit(max(statuses))


def as_record(photo: str, outcome: Outcome) -> dict[str, object]:
    decided = isinstance(outcome, Decision)
    return {
        "photo": photo,
        "accepted": decided and bool(outcome),
        "person": outcome.person if isinstance(outcome, Decision) else None,
        "reason": outcome.reason,
        "message": outcome.message if isinstance(outcome, Decision) else str(outcome),
    }


def as_text(outcome: Outcome) -> tuple[str, str, Exit]:
    """What to say, in which colour, and the exit status that it earns."""
    if isinstance(outcome, VeilfaceError):
        problem = outcome.problem if isinstance(outcome, PhotoError) else outcome
        return f"not decided: {problem}", "yellow", Exit.FAILED
    if outcome:
        return f"accepted: {outcome.person}", "green", Exit.DONE
    return f"refused: {outcome.message}", "red", Exit.REFUSED


def _show(photo: str, outcome: Outcome, as_json: bool) -> Exit:
    text, colour, status = as_text(outcome)
    if as_json:
        emit(as_record(photo, outcome))
    else:
        say(f"{photo}: {text}", colour)
    return status
