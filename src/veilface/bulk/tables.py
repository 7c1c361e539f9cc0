"""CSV files, as spreadsheets save them."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from veilface.core.errors import InvalidInputError

MAX_BYTES = 100_000_000
_HEADER_WITHIN = 50


class Row(NamedTuple):
    place: str  # The file and the line.
    header: list[str]
    values: list[str]

    def cells(self) -> dict[str, str]:
        """By column, in lower case. Missing cells are empty."""
        if any(self.values[len(self.header) :]):
            raise InvalidInputError(
                "it has more cells than the header; quote any that holds commas"
            )
        return dict.fromkeys(self.header, "") | dict(zip(self.header, self.values, strict=False))


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InvalidInputError(f"{path} is over {MAX_BYTES // 10**6} MB; split it")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise InvalidInputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InvalidInputError(f'{path} is not UTF-8 text; save it as "CSV UTF-8"') from None


def read_rows(path: Path, needed: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """The rows below the header, but for empty ones and repeats of the header."""
    lines = io.StringIO(read_text(path), newline="")
    delimiter, above, header = _find_header(lines, path, needed)
    if twice := [column for column in (*needed, *optional) if header.count(column) > 1]:
        raise InvalidInputError(f"{path}, line {above}: two columns are {twice[0]}")
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            values = [cell.strip() for cell in row]
            if any(values) and _folded(values) != header:
                yield Row(f"{path}, line {above + rows.line_num}", header, values)
    except csv.Error as error:
        line = above + rows.line_num
        raise InvalidInputError(f"{path}, line {line}: {error}; check the quotes") from None


def _find_header(
    lines: io.StringIO, path: Path, needed: Sequence[str]
) -> tuple[str, int, list[str]]:
    """Read up to the line that names the columns. It also shows which delimiter is in use."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            if set(needed) <= set(header := _folded(cells)):
                return delimiter, number, header
    raise InvalidInputError(
        f"{path} has no header with the columns {' and '.join(needed)} "
        f"in its first {_HEADER_WITHIN} lines"
    )


def _folded(cells: list[str]) -> list[str]:
    names = [cell.strip().casefold() for cell in cells]
    return names if "name" in names else ["name" if name == "person" else name for name in names]
