"""A CSV file with the columns name and group."""

import csv
import io
from collections.abc import Collection, Iterator
from pathlib import Path

from veilface.bulk.spreadsheet import _text
from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name

MAX_GROUPS = 100
UNGROUPED = "no group"


def read_groups(path: Path, names: Collection[str]) -> dict[str, set[str]]:
    """Each group's members among `names`. A person may be in several groups, a row for each."""
    groups: dict[str, set[str]] = {}
    known = set(names)
    for line, name, group in _rows(path):
        try:
            if group and (name := clean_name(name)) in known:
                groups.setdefault(clean_name(group, "group"), set()).add(name)
        except InvalidInputError as error:
            raise InvalidInputError(f"{path}, line {line}: {error}") from None
    if not groups:
        raise InvalidInputError(f"{path} gives a group to none of the people, such as {min(names)}")
    if len(groups) > MAX_GROUPS:
        raise InvalidInputError(f"{path} has {len(groups):,} groups; the most is {MAX_GROUPS}")
    if others := known.difference(*groups.values()):
        groups.setdefault(UNGROUPED, set()).update(others)
    return dict(sorted(groups.items()))


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """The right delimiter is the one under which some row names both columns."""
    text = _text(path)
    for delimiter in ",;\t|":
        rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        header: list[str] = []
        try:
            for row in rows:
                cells = [cell.strip() for cell in row]
                folded = [{"person": "name"}.get(c.casefold(), c.casefold()) for c in cells]
                if folded.count("name") == folded.count("group") == 1:
                    header = folded
                elif header and any(cells[len(header) :]):
                    raise csv.Error("it has more cells than the header")
                elif header:
                    named = dict(zip(header, cells, strict=False))
                    yield rows.line_num, named.get("name", ""), named.get("group", "")
        except csv.Error as error:
            raise InvalidInputError(
                f"{path}, line {rows.line_num}: {error}; check the quotes"
            ) from None
        if header:
            return
    raise InvalidInputError(f"{path} has no header with one column name and one column group")
