"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

import veilface
from veilface.core.errors import VeilfaceError
from veilface.core.methods import METHODS


def _enrolled_names(ctx: typer.Context, incomplete: str) -> list[str]:
    try:
        with veilface.Gallery.open(ctx.params.get("folder")) as gallery:
            return [
                person.name for person in gallery.people() if person.name.startswith(incomplete)
            ]
    except VeilfaceError:
        return []


def _checked_page(path: Path | None) -> Path | None:
    """Refuse before the work, not after it."""
    if path:
        from veilface.evaluation.page import check_page

        check_page(path)
    return path


Page = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Write a page.", callback=_checked_page),
]
GalleryFolder = Annotated[
    Path | None,
    typer.Option(
        "--gallery",
        metavar="DIR",
        help="The gallery's folder. Default: VEILFACE_GALLERY, or your data folder.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Models = Annotated[
    str | None,
    typer.Option(
        metavar="SOURCE",
        help="A folder or hub repository with the models. Default: VEILFACE_MODELS, or download.",
    ),
]
EnrolledName = Annotated[
    str, typer.Argument(metavar="NAME", help="The person's name.", autocompletion=_enrolled_names)
]
Resource = Annotated[
    str, typer.Argument(metavar="RESOURCE", help="A door, an app, or whatever you protect.")
]
ForResource = Annotated[
    str | None,
    typer.Option("--for", metavar="RESOURCE", help="Accept only those who are allowed there."),
]
KeyFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="A key file or its QR code: the person's own, or with cipher-lda the gallery's.",
    ),
]
Photos = Annotated[list[str], typer.Argument(metavar="PHOTO...", help="Picture files.")]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="VEILFACE_DATABASE",
        help="For a node or the authority: postgresql://USER@HOST/DATABASE. Default: SQLite.",
    ),
]
MethodName = Annotated[str, typer.Option(help=f"One of: {', '.join(METHODS)}.")]
Threshold = Annotated[
    float | None, typer.Option(help="The score to reach, in place of the calibrated one.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Have the workers of this Dask cluster read the photos."),
]
