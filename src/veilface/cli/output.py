"""Results go to standard output; notices and progress to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from datetime import datetime
from enum import IntEnum
from typing import Any

import typer


class Exit(IntEnum):
    DONE = 0
    REFUSED = 1
    FAILED = 2


def inert(text: object) -> str:
    """Spell out whatever could steer a terminal. Joiners stay, since some scripts need them."""
    plain = str(text)
    if plain.isprintable():
        return plain
    harmless = "\u200c\u200d\u00a0\u3000"
    return "".join(c if c.isprintable() or c in harmless else ascii(c)[1:-1] for c in plain)


def say(text: object, colour: str | None = None) -> None:
    typer.secho(inert(text), fg=colour)


def notice(text: object) -> None:
    typer.secho(inert(text), err=True)


def complain(error: object) -> None:
    typer.secho(f"error: {inert(error)}", fg="red", err=True)


def _jsonable(value: Any) -> object:
    if is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return value.isoformat() if isinstance(value, datetime) else str(value)


_encode = json.JSONEncoder(default=_jsonable).encode


def emit(record: object) -> None:
    typer.echo(_encode(record))


def emit_all(records: Iterable[object]) -> None:
    sys.stdout.writelines(_encode(record) + "\n" for record in records)


def report(as_json: bool, record: object, text: str) -> None:
    if as_json:
        emit(record)
    else:
        say(text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never cut or wrapped, and stay quick at any length."""
    from rich.cells import cell_len

    lines = [list(header), *([inert(cell or "-") for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )
    typer.secho(next(padded), bold=True)
    sys.stdout.writelines(line + "\n" for line in padded)


def titled_tables(tables: Iterable[tuple[str, Sequence[str], Iterable[Sequence[object]]]]) -> None:
    for title, header, rows in tables:
        say("")
        say(title, "cyan")
        table(header, rows)


def counted(number: int, one: str, several: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else several or one + 's'}"


def local_time(moment: datetime | None) -> str:
    return moment.astimezone().strftime("%Y-%m-%d %H:%M:%S") if moment else "?"


@contextmanager
def progress_bar(doing: str, wanted: bool = True) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total). Only a terminal gets the bar."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(doing, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
