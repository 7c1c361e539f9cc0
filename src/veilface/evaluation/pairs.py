"""LFW's pairs file: `name 1 2` for one person, and `name 1 other 2` for two."""

import re
from pathlib import Path
from typing import NamedTuple

from veilface.bulk.tables import read_text
from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name

FOLDS = 10  # Where the file declares none.
_NUMBER = re.compile("[0-9]{1,9}")


class Numbered(NamedTuple):
    name: str
    number: int


class Pair(NamedTuple):
    first: Numbered
    second: Numbered
    fold: int


def read_pairs(path: Path) -> list[Pair]:
    """A first line of `folds count` declares folds of `count` pairs of each kind."""
    header: list[int] = []
    pairs: list[tuple[Numbered, Numbered]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        cells = _cells(line)
        if not cells or (cells[0].startswith("#") and not _NUMBER.fullmatch(cells[-1])):
            continue
        if not (header or pairs) and len(cells) <= 2 and all(map(_NUMBER.fullmatch, cells)):
            header = [int(cell) for cell in cells]
            continue
        try:
            pairs.append(_pair(cells))
        except InvalidInputError as error:
            raise InvalidInputError(f"{path}, line {number}: {error}") from None

    folds, each = [1, *header][-2:] if header else (1, 0)
    if header and len(pairs) != 2 * folds * each:
        raise InvalidInputError(
            f"{path} declares {2 * folds * each:,} pairs, but lists {len(pairs):,}; "
            "correct its first line, or remove it"
        )
    if len({first.name == second.name for first, second in pairs}) < 2:
        raise InvalidInputError(f"{path} needs pairs of one person, and pairs of two people")
    return [
        Pair(*pair, index // (2 * each) if folds > 1 else index % FOLDS)
        for index, pair in enumerate(pairs)
    ]


def _cells(line: str) -> list[str]:
    """Spaces separate only where nothing else does, so that a name may hold them."""
    cells = line.split(next((mark for mark in "\t;," if mark in line.strip()), None))
    return [cell for cell in (cell.strip().strip('"') for cell in cells) if cell]


def _pair(cells: list[str]) -> tuple[Numbered, Numbered]:
    if len(cells) == 3:
        cells = [*cells[:2], cells[0], cells[2]]
    if len(cells) != 4 or not all(map(_NUMBER.fullmatch, cells[1::2])):
        raise InvalidInputError("expected `name 1 2` or `name 1 other 2`, with photo numbers")
    first, second = (Numbered(clean_name(cells[at]), int(cells[at + 1])) for at in (0, 2))
    if first == second:
        raise InvalidInputError("it pairs a photo with itself")
    return first, second
