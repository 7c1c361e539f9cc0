"""The `veilface` command."""

import atexit
import gc
import io
import os
import sys
import traceback
import warnings
from typing import Annotated

import typer

from veilface.cli import (
    arbbpnn,
    attempts,
    cipher,
    cluster,
    demo,
    doors,
    edge_paper,
    enrolling,
    evaluating,
    papers,
    people,
    serving,
    upkeep,
)
from veilface.cli.output import Exit, complain
from veilface.core.errors import EnrolmentRefusedError, VeilfaceError

app = typer.Typer(name="veilface", no_args_is_help=True, pretty_exceptions_enable=False)
_EVERYDAY = (demo, enrolling, attempts, people, serving, doors, evaluating, upkeep, cluster)
for group in (*_EVERYDAY, cipher, arbbpnn, edge_paper, papers):
    app.add_typer(group.commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"veilface {version('veilface')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _veilface(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Face authentication in which no single server can read an enrolled face.

    Exit status: 0 all accepted or done, 1 something refused, 2 something not decided or not done.
    """


def main() -> None:
    # Imports make many objects and no garbage. Searching them, now and at exit, takes 0.2 s.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads only slow the start.
    warnings.filterwarnings("ignore", module="PIL")  # Odd metadata, and sizes that we check.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app()
    except VeilfaceError as error:
        complain(error)
        sys.exit(Exit.REFUSED if isinstance(error, EnrolmentRefusedError) else Exit.FAILED)
    except Exception:  # Our mistake. Python's own status, 1, would read as a refusal.
        traceback.print_exc()
        sys.exit(Exit.FAILED)
