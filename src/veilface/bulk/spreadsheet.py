"""A CSV file with the columns name, photo and allow, as spreadsheets save it."""

import csv
import io
import os
import re
from itertools import islice
from pathlib import Path

from veilface.bulk.listing import Listing
from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name, clean_resources

MAX_BYTES = 100_000_000
_COLUMNS = ("name", "photo", "allow")
_HEADER_WITHIN = 50


def list_csv(path: Path) -> Listing:
    lines = io.StringIO(_text(path), newline="")
    delimiter, header_line, header = _find_header(lines, path)
    listing = Listing()
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            try:
                _take_row(listing, [cell.strip() for cell in row], header, path.parent)
            except InvalidInputError as error:
                listing.skip(f"{path}, line {header_line + rows.line_num}", error)
    except csv.Error as error:
        line = header_line + rows.line_num
        raise InvalidInputError(f"{path}, line {line}: {error}; check the quotes") from None
    if not listing.people and not listing.skipped:
        raise InvalidInputError(f"{path} has no rows below its header")
    for person in listing.people.values():
        person.photos = list(dict.fromkeys(person.photos))
    return listing


def _text(path: Path) -> str:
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


def _find_header(lines: io.StringIO, path: Path) -> tuple[str, int, list[str]]:
    """Read up to the line that names the columns. It also shows which delimiter is in use."""
    for number, line in enumerate(islice(lines, _HEADER_WITHIN), 1):
        for delimiter in ",;\t|":
            cells = next(csv.reader([line[:10_000]], delimiter=delimiter, skipinitialspace=True))
            header = [cell.strip().casefold() for cell in cells]
            if "name" in header and "photo" in header:
                if twice := [column for column in _COLUMNS if header.count(column) > 1]:
                    raise InvalidInputError(f"{path}, line {number}: two columns are {twice[0]}")
                return delimiter, number, header
    raise InvalidInputError(
        f"{path} has no header with the columns name and photo (and allow, if you like) "
        f"in its first {_HEADER_WITHIN} lines"
    )


def _take_row(listing: Listing, row: list[str], header: list[str], base: Path) -> None:
    if not any(row) or [cell.casefold() for cell in row] == header:
        return
    if any(row[len(header) :]):
        raise InvalidInputError("it has more cells than the header; quote a cell that holds commas")
    cells = dict(zip(header, row, strict=False))
    name = clean_name(cells.get("name", ""))
    allow = clean_resources(filter(str.strip, re.split("[;,\n]", cells.get("allow", ""))))
    if not (photo := cells.get("photo")):
        raise InvalidInputError(f"it gives no photo for {name}")
    person = listing.person(name)
    person.photos.append(base / os.path.expanduser(photo.replace("\\", "/").replace("\0", " ")))
    person.allow.update(allow)
