"""`keygen`, `cipher`, and the image-cipher paper's `reproduce` and `attack`."""

from pathlib import Path
from typing import Annotated

import typer

import veilface
from veilface.cli import papers
from veilface.cli.options import AsJson, Page
from veilface.cli.output import Exit, counted, emit, notice, progress_bar, report, say, table
from veilface.core.keys import Key
from veilface.core.records import Skipped

commands = typer.Typer()
cipher = typer.Typer(help="Scramble pictures with the Game-of-Life cipher.", no_args_is_help=True)
commands.add_typer(cipher, name="cipher", rich_help_panel="Papers")

Source = Annotated[Path, typer.Argument(metavar="IN", help="A picture, or a folder of them.")]
Target = Annotated[Path, typer.Argument(metavar="OUT", help="A lossless file, or a folder.")]
KeyFile = Annotated[Path, typer.Option(metavar="FILE", help="A key from `veilface keygen`.")]
Profile = Annotated[str, typer.Option(help="hardened, or paper for the cipher as published.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace files that exist.")]


@commands.command(rich_help_panel="Enrol")
def keygen(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write the key.")],
    qr: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Also write it as a QR code.")
    ] = None,
    rule: Annotated[str, typer.Option(help="The automaton's rule, in B/S notation.")] = "B3/S23",
    neighbourhood: Annotated[str, typer.Option(help="moore or von-neumann.")] = "moore",
    radius: Annotated[int, typer.Option(help="The neighbourhood's radius.")] = 1,
    boundary: Annotated[str, typer.Option(help="periodic or closed.")] = "periodic",
    n: Annotated[int, typer.Option("--n", help="Steps for the odd columns.")] = 9,
    k: Annotated[int, typer.Option("--k", help="Steps for the even columns.")] = 15,
    as_json: AsJson = False,
) -> None:
    """Make a key: a person's own, or one for the image cipher."""
    key = Key(rule=rule, neighbourhood=neighbourhood, radius=radius, boundary=boundary, n=n, k=k)
    veilface.save_key(key, file, qr=qr)
    written = f"{file} and {qr}" if qr else file
    report(as_json, {"key": file, "qr": qr}, f"wrote {written}; keep it secret, and keep a copy")


@cipher.command()
def encrypt(
    source: Source,
    target: Target,
    key: KeyFile,
    profile: Profile = "hardened",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Scramble a picture, or a folder. This is a revocable transform, not secure encryption."""
    _convert(source, target, key, profile, decrypt=False, overwrite=overwrite, as_json=as_json)


@cipher.command()
def decrypt(
    source: Source,
    target: Target,
    key: KeyFile,
    profile: Profile = "hardened",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Undo encrypt. Another key or profile gives noise, and no error."""
    _convert(source, target, key, profile, decrypt=True, overwrite=overwrite, as_json=as_json)


def _convert(
    source: Path, target: Path, key: Path, profile: str, *, as_json: bool, **options: bool
) -> None:
    from veilface.bulk.enciphering import convert
    from veilface.recognizers.cipher_lda.cipher import CAUTION, Cipher

    chosen = Cipher(veilface.load_key(key), profile)
    with progress_bar("Working", source.is_dir()) as advance:
        results = list(convert(source, target, chosen, progress=advance, **options))
    notice(CAUTION)
    skipped = [result for result in results if isinstance(result, Skipped)]
    written = [result for result in results if isinstance(result, Path)]
    for item in skipped:
        notice(f"skipped {item.photo}: {item.message}")
    what = f"{counted(len(written), 'file')} to {target}" if source.is_dir() else written[0]
    report(as_json, {"written": written, "skipped": skipped}, f"wrote {what}")
    raise typer.Exit(Exit.FAILED if skipped else Exit.DONE)


@cipher.command()
def analyze(
    picture: Annotated[Path, typer.Argument(metavar="PICTURE", help="A picture to encrypt.")],
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The key. Default: a new one.")
    ] = None,
    profile: Profile = "hardened",
    page: Page = None,
    as_json: AsJson = False,
) -> None:
    """Measure what the cipher does to a picture. The report shows each stage."""
    from veilface.experiments.cipher_lda.analysis import analyse
    from veilface.recognizers.cipher_lda.cipher import CAUTION
    from veilface.vision.reading import channels

    image, chosen = channels(picture)[0], veilface.load_key(key) if key else Key()
    found = analyse(image, chosen, profile)
    notice(CAUTION)
    if as_json:
        emit(found)
    else:
        table(("measure", "value"), found.rows())
    if page:
        from veilface.experiments.cipher_lda.pictures import write_analysis

        write_analysis(page, image, chosen, found)
        notice(f"wrote {page}")


@papers.reproduce.command("cipher-lda")
def reproduce(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A folder with any of orl/, standard/ and yale/, or one of people.",
            exists=True,
            file_okay=False,
        ),
    ],
    splits: Annotated[int, typer.Option(min=1, help="Random splits to average over.")] = 20,
    page: Page = None,
    as_json: AsJson = False,
) -> None:
    """The image-cipher paper's tables, beside ours."""
    from veilface.evaluation.page import table as html_table
    from veilface.evaluation.page import write_page
    from veilface.experiments.cipher_lda import reproduction

    with progress_bar("Training") as advance:
        found = reproduction.reproduce(data, splits, advance)
    if as_json:
        emit(found)
    for title, header, rows in () if as_json else found.tables():
        say(title, "cyan")
        table(header, rows)
        say("")
    if page:
        write_page(page, "The image-cipher paper", (html_table(*t) for t in found.tables()))
        notice(f"wrote {page}")


@papers.attack.command("cipher-lda")
def attack(
    faces: Annotated[
        Path | None,
        typer.Argument(metavar="[FOLDER]", help="Photos, by person. Default: the demo's faces."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show how few known images undo each profile, under a key made for the purpose."""
    from veilface.bulk.folders import list_folder
    from veilface.bulk.samples import list_samples
    from veilface.experiments.cipher_lda import attack as attacks

    breaks = attacks.attack(list_folder(faces) if faces else list_samples())
    if as_json:
        for found in breaks:
            emit(found._asdict())
    else:
        header = ("profile", "attack", "known images", "of another face's pixels recovered")
        table(header, ((*found[:3], f"{found.recovered:.1%}") for found in breaks))
