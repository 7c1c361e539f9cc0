"""`search`, and `reproduce arbbpnn`."""

from pathlib import Path
from typing import Annotated

import typer

from veilface.cli.options import AsJson, Models, Page
from veilface.cli.output import (
    Exit,
    counted,
    emit_all,
    notice,
    progress_bar,
    say,
    table,
    titled_tables,
)
from veilface.cli.papers import reproduce
from veilface.core.errors import InvalidInputError

commands = typer.Typer()


@commands.command(rich_help_panel="Papers")
def search(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO", help="The key picture.")],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Pictures, at any depth.")],
    level: Annotated[
        str | None,
        typer.Option(
            metavar="Q",
            help="The share of strangers who may pass, such as 1% or 0.01 (default 0.1%). "
            "For the paper's profiles, the significance level (default 15%).",
        ),
    ] = None,
    profile: Annotated[
        str | None,
        typer.Option(metavar="P", help="paper; or for ready crops, crops or paper-crops."),
    ] = None,
    index: Annotated[
        bool, typer.Option("--index", help="Compare only the nearest fuzzy c-means clusters.")
    ] = False,
    report: Page = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """List a folder's pictures that resemble a photo, by the autoregressive method."""
    from veilface.experiments.arbbpnn.retrieval import Collection, describe_folder
    from veilface.experiments.arbbpnn.sheet import as_level, write_sheet
    from veilface.recognizers.arbbpnn.recognizer import load

    recognizer = load(models, profile)
    share = recognizer.profile.level if level is None else _share(level)
    recognizer.profile.threshold(share)  # Refuse a bad level before the long work.
    key = recognizer.describe(photo)
    with progress_bar("Describing") as advance:
        pictures = describe_folder(folder, recognizer, advance)
    found = Collection(pictures.rows, recognizer.profile, indexed=index).search(key, share)

    for skipped in pictures.skipped:
        notice(f"skipped {skipped.photo}: {skipped.message}")
    hits = [(rank, pictures.paths[hit.number], hit) for rank, hit in enumerate(found.hits, 1)]
    if as_json:
        emit_all({"rank": r, "photo": p, "score": h.score, "level": h.level} for r, p, h in hits)
    elif hits:
        rows = [(rank, f"{hit.score:.3f}", as_level(hit.level), path) for rank, path, hit in hits]
        table(["rank", "score", "level", "picture"], rows)
    note = f"{len(hits):,} of {counted(len(pictures.paths), 'picture')} passed at {as_level(share)}"
    note += f"; the index compared {found.compared:,}." if index else "."
    notice(note)
    if report:
        write_sheet(report, photo, pictures, found, note)
        notice(f"wrote {report}")
    raise typer.Exit(Exit.DONE if hits else Exit.REFUSED)


@reproduce.command("arbbpnn")
def reproduce_arbbpnn(
    data: Annotated[
        Path,
        typer.Argument(metavar="DATA", help="Holds any of gt, pointing04, lfw/images and orl."),
    ],
    report: Page = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """The autoregressive paper's retrieval, poses and times, beside simple controls."""
    from veilface.experiments.arbbpnn import reproduction
    from veilface.experiments.arbbpnn.report import READING, tables, write_report
    from veilface.experiments.arbbpnn.sets import sources_in
    from veilface.recognizers.arbbpnn.recognizer import load

    sources, aligner, results = sources_in(data), load(models), []
    for source in sources:
        with progress_bar(source.title) as advance:
            results.append(reproduction.reproduce(source, data, aligner, advance))
    if as_json:
        emit_all(result.figures for result in results)
    else:
        say(READING)
        titled_tables(tables(results))
    if report:
        write_report(report, results)
        notice(f"wrote {report}")


def _share(level: str) -> float:
    try:
        return float(level[:-1]) / 100 if level.endswith("%") else float(level)
    except ValueError:
        raise InvalidInputError(f"a level is written as 1% or 0.01, not {level!r}") from None
