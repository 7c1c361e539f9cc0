"""`init`, `enroll` and `import`."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

import veilface
from veilface.cli.options import (
    AsJson,
    GalleryFolder,
    KeyFile,
    MethodName,
    Models,
    Photos,
    Scheduler,
    Threshold,
)
from veilface.cli.output import Exit, counted, emit, notice, progress_bar, report, say
from veilface.cli.upkeep import show_status
from veilface.core.errors import GalleryExistsError, GalleryNotFoundError
from veilface.core.folders import gallery_folder

commands = typer.Typer()


@commands.command(rich_help_panel="Start")
def init(
    method: MethodName = "shared",
    profile: Annotated[
        str | None,
        typer.Option(
            metavar="P", help="paper, as published; for arbbpnn also crops or paper-crops."
        ),
    ] = None,
    threshold: Threshold = None,
    models: Models = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Make an empty gallery. enroll and import do this when there is none."""
    with veilface.Gallery.create(
        folder, method=method, profile=profile, models=models, threshold=threshold
    ) as gallery:
        show_status(gallery.status(), as_json)
    notice("Without its keys the gallery cannot be read: `veilface backup FILE` saves both.")


@commands.command(rich_help_panel="Enrol")
def enroll(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The person's name.")],
    photos: Photos,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="RESOURCE", help="Allow them there. May be repeated."),
    ] = None,
    add: Annotated[
        bool, typer.Option("--add", help="Add a template: glasses, another camera.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace their templates.")] = False,
    twin: Annotated[
        bool, typer.Option("--twin", help="Enrol even if the face matches somebody else.")
    ] = False,
    new_look: Annotated[
        bool, typer.Option("--new-look", help="Add even if the face does not pass as them.")
    ] = False,
    key: KeyFile = None,
    folder: GalleryFolder = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Enrol one person. Three photos work better than one."""
    with open_or_create(folder, models) as gallery:
        done = gallery.enroll(
            name,
            photos,
            allow=allow,
            add=add,
            replace=replace,
            twin=twin,
            new_look=new_look,
            key=key,
        )
    for skipped in done.skipped:
        notice(f"skipped {skipped.photo}: {skipped.message}")
    if done.new and (add or replace):
        notice(f"nobody was enrolled as {done.name}, so this is a new person; check the spelling")
    report(as_json, done, f"enrolled {done.name} from {counted(done.photos, 'photo')}")


@commands.command("import", rich_help_panel="Enrol")
def import_(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="FOLDER|CSV",
            help="A sub-folder per person, or the columns name, photo and allow.",
            exists=True,
        ),
    ],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Check everything, and enrol nobody.")
    ] = False,
    key: KeyFile = None,
    scheduler: Scheduler = None,
    folder: GalleryFolder = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Enrol many people, on all cores. Run it again to go on after an interruption."""
    from veilface.gallery import throwaway

    with ExitStack() as stack:
        try:
            opener = veilface.Gallery.open if dry_run else open_or_create
            gallery = stack.enter_context(opener(folder, models=models))
        except GalleryNotFoundError:
            gallery = stack.enter_context(throwaway(models=models))
        advance = stack.enter_context(progress_bar("Importing"))
        result = gallery.import_(
            source, dry_run=dry_run, key=key, scheduler=scheduler, progress=advance
        )

    if as_json:
        emit(result)
    else:
        for skipped in result.skipped:
            say(f"skipped {skipped.photo}: {skipped.message}", "yellow")
        for name in result.left_out:
            say(f"not enrolled: {name}", "red")
        people = counted(len(result.enrolled), "person", "people")
        say(
            f"{'would enrol' if dry_run else 'enrolled'} {people}; "
            f"{len(result.already):,} enrolled before, {len(result.left_out):,} left out, "
            f"{counted(len(result.skipped), 'file')} skipped"
        )
    statuses = (Exit.REFUSED if s.reason == "refused" else Exit.FAILED for s in result.skipped)
    raise typer.Exit(max(statuses, default=Exit.DONE))


def open_or_create(folder: Path | None, models: str | None) -> "veilface.Gallery":
    with suppress(GalleryNotFoundError):
        return veilface.Gallery.open(folder, models=models)
    try:
        gallery = veilface.Gallery.create(folder, models=models)
    except GalleryExistsError:  # Another process was quicker.
        return veilface.Gallery.open(folder, models=models)
    notice(f"made a new gallery in {gallery_folder(folder)}")
    return gallery
