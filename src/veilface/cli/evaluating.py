"""`evaluate` and `calibrate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import veilface
from veilface.cli.options import AsJson, GalleryFolder, Models, Page, Scheduler
from veilface.cli.output import emit, notice, progress_bar, say, titled_tables
from veilface.core.errors import GalleryNotFoundError
from veilface.core.methods import method_named
from veilface.core.policy import FALSE_MATCH_RATE

if TYPE_CHECKING:
    from veilface.evaluation import Calibration

commands = typer.Typer()
Faces = Annotated[
    Path, typer.Argument(metavar="FOLDER", help="Photos, in a sub-folder per person.")
]


@commands.command(rich_help_panel="Measure")
def evaluate(
    source: Faces,
    pairs: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An LFW-style list of pairs to compare.")
    ] = None,
    groups: Annotated[
        Path | None,
        typer.Option(metavar="CSV", help="The columns name and group, for figures by group."),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="M",
            help="The method to measure, or METHOD:PROFILE. Repeat it to compare several.",
        ),
    ] = None,
    report: Page = None,
    folder: Annotated[
        Path | None,
        typer.Option("--gallery", metavar="DIR", help="Use this gallery's method and thresholds."),
    ] = None,
    scheduler: Scheduler = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Measure how well faces are told apart on your photos. No gallery is changed."""
    from veilface import evaluation
    from veilface.evaluation.tables import named, tables
    from veilface.evaluation.wording import verdict

    chosen = [_named(name, models) for name in dict.fromkeys(method or ())]
    if own := _of_gallery(folder, models):
        chosen = [own, *(other for other in chosen if other["label"] != own["label"])]
    faces, results = evaluation.FaceSet.read(source, pairs), []
    for options in chosen or [_named("shared", models)]:
        with progress_bar(f"Evaluating {options['label']}") as advance:
            results.append(
                evaluation.evaluate(
                    faces, groups=groups, scheduler=scheduler, progress=advance, **options
                )
            )

    for found in results:
        if as_json:
            emit(found.as_dict())
        else:
            say(f"{found.method} ({found.model})", "cyan")
            for sentence in verdict(found):
                say(f"  {sentence}")
    if not as_json:
        titled_tables(tables(named(results)))
    if report:
        from veilface.evaluation.report import write_report

        write_report(report, results)
        notice(f"wrote {report}")


def _named(label: str, models: str | None) -> dict[str, Any]:
    method, _, profile = label.partition(":")
    method_named(method, profile or None)
    return {"label": label, "method": method, "profile": profile or None, "models": models}


def _of_gallery(folder: Path | None, models: str | None) -> dict[str, Any]:
    if folder is None:
        return {}
    try:
        with veilface.Gallery.open(folder, models=models) as gallery:
            status = gallery.status()
            label = ":".join(filter(None, (status.method, status.profile)))
            return _named(label, gallery.recognizer.tie.source) | {"policy": status.policy}
    except GalleryNotFoundError:
        notice(f"there is no gallery in {folder}, so the shipped thresholds are used")
        return {}


@commands.command(rich_help_panel="Measure")
def calibrate(
    source: Faces,
    false_match_rate: Annotated[
        float, typer.Option(metavar="R", help="The share of impostors that verify may accept.")
    ] = FALSE_MATCH_RATE,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the thresholds, and change nothing.")
    ] = False,
    folder: GalleryFolder = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Set the gallery's thresholds from your photos. Too few people never lower them."""
    from veilface import evaluation

    with (
        veilface.Gallery.open(folder, models=models) as gallery,
        progress_bar("Calibrating") as advance,
    ):
        found = evaluation.calibrate(
            gallery, source, false_match_rate=false_match_rate, dry_run=dry_run, progress=advance
        )
    for skipped in found.unusable:
        notice(f"skipped {skipped.photo}: {skipped.message}")
    if as_json:
        emit(found)
    else:
        _show_calibration(found)
    if dry_run:
        notice("This was a dry run: the gallery is unchanged.")


def _show_calibration(found: "Calibration") -> None:
    from veilface.evaluation.wording import one_in, percent

    rate = f"a false-match rate of {one_in(found.false_match_rate)}"
    if found.supported:
        say(f"These {found.people:,} people support {rate}.")
    else:
        say(
            f"These {found.people:,} people cannot support {rate}: that takes "
            f"{found.people_needed:,}, and they prove {one_in(found.provable_rate)} at best. "
            "So no threshold is lowered.",
            "yellow",
        )
    for name in ("verify", "identify"):
        before, after = getattr(found.before, name), getattr(found.after, name)
        change = f"goes from {before:.3f} to" if after != before else "stays at"
        say(f"{name} {change} {after:.3f}")
    if found.false_reject is not None:
        say(
            f"On these photos, verify then turns away {percent(found.false_reject)} of right tries."
        )
    closest = found.worst_impostors[0]
    say(
        f"Most alike are {closest.enrolled} and {closest.probe} ({closest.score:.3f}); "
        "check that they are two people."
    )
