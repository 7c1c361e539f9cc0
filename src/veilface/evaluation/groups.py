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
    spelt = {_evenly_spaced(name): name for name in names}
    for line, name, group in _rows(path):
        try:
            if not group:
                continue
            name, group = clean_name(name), _evenly_spaced(clean_name(group, "group"))
            if person := name if name in known else spelt.get(_evenly_spaced(name)):
                groups.setdefault(group, set()).add(person)
        except InvalidInputError as error:
            raise InvalidInputError(f"{path}, line {line}: {error}") from None
    if not groups:
        raise InvalidInputError(f"{path} gives a group to none of the people, such as {min(names)}")
    if len(groups) > MAX_GROUPS:
        raise InvalidInputError(f"{path} has {len(groups):,} groups; the most is {MAX_GROUPS}")
    if others := known.difference(*groups.values()):
        groups.setdefault(UNGROUPED, set()).update(others)
    return dict(sorted(groups.items()))


def _evenly_spaced(text: str) -> str:
    """Pasted cells bring doubled and non-breaking spaces."""
    return " ".join(text.split())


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
