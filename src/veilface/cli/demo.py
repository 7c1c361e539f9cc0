"""`demo`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

import veilface
from veilface.cli.attempts import as_record, as_text
from veilface.cli.options import AsJson, Models
from veilface.cli.output import Exit, counted, emit, notice, say
from veilface.core.errors import EnrolmentRefusedError, InvalidInputError, PhotoError

commands = typer.Typer()
_PEOPLE, _TO_ENROL, _TO_TRY = 5, 3, 2


@commands.command(rich_help_panel="Start")
def demo(
    samples: Annotated[
        Path | None,
        typer.Argument(
            metavar="[FOLDER]",
            help="Your own sample photos, in a sub-folder per person.",
            exists=True,
            file_okay=False,
        ),
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option("--gallery", metavar="DIR", help="Keep the demo's gallery, in a new folder."),
    ] = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Enrol sample people, then try them and some strangers. Your own gallery is not touched."""
    from veilface.gallery import throwaway

    members, strangers = _cast(samples)
    with (
        veilface.Gallery.create(folder, models=models)
        if folder
        else throwaway(models=models) as gallery
    ):
        trials: list[tuple[Path, str | None]] = []
        for name, photos in members.items():
            count = min(_TO_ENROL, len(photos) - 1)
            try:
                done = gallery.enroll(name, photos[:count])
            except (PhotoError, EnrolmentRefusedError) as error:
                notice(f"could not enrol {name}: {error}")
            else:
                notice(f"enrolled {name} from {counted(done.photos, 'photo')}")
                trials += [(photo, name) for photo in photos[count : count + _TO_TRY]]
        trials += [(photo, None) for photos in strangers for photo in photos[:_TO_TRY]]

        tally: Counter[str] = Counter()
        outcomes = gallery.identify_each(photo for photo, _ in trials)
        for (photo, truth), outcome in zip(trials, outcomes, strict=True):
            record = as_record(str(photo), outcome)
            tally["known" if truth else "strange"] += 1
            if record["accepted"]:
                tally["right" if record["person"] == truth else "wrong"] += 1
            text, colour, _ = as_text(outcome)
            if as_json:
                emit(record | {"shows": truth})
            else:
                shown = f"{photo.parent.name}/{photo.name}"
                say(f"{shown:<12} {'enrolled' if truth else 'stranger'}  {text}", colour)
    (notice if as_json else say)(
        f"{tally['right']} of {tally['known']} new photos of enrolled people were accepted. "
        f"{tally['strange']} photos of strangers were tried. Wrong accepts: {tally['wrong']}."
    )
    raise typer.Exit(Exit.DONE if tally["right"] and not tally["wrong"] else Exit.REFUSED)


def _cast(samples: Path | None) -> tuple[dict[str, list[Path]], list[list[Path]]]:
    """Those with most photos are enrolled; the next play the strangers."""
    from veilface.bulk.folders import list_folder
    from veilface.bulk.samples import list_samples

    listing = list_folder(samples) if samples else list_samples()
    people = sorted(listing.people.items(), key=lambda item: -len(item[1].photos))
    count = min(_PEOPLE, len(people) // 2, sum(len(listed.photos) > 1 for _, listed in people))
    if not count:
        raise InvalidInputError("the demo needs two people, one of them with at least two photos")
    if not samples:
        notice("Sample faces: the ORL database, AT&T Laboratories Cambridge.")
    members = {name: listed.photos for name, listed in people[:count]}
    return members, [listed.photos for _, listed in people[count : count + _PEOPLE]]
