"""A CSV file with the columns name and group."""

from collections.abc import Collection
from pathlib import Path

from veilface.bulk.tables import read_rows
from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name

MAX_GROUPS = 100
UNGROUPED = "no group"


def read_groups(path: Path, names: Collection[str]) -> dict[str, set[str]]:
    """Each group's members among `names`. A person may be in several groups, a row for each."""
    groups: dict[str, set[str]] = {}
    known = set(names)
    spelt = {_evenly_spaced(name): name for name in names}
    for row in read_rows(path, ("name", "group")):
        try:
            name, group = (row.cells()[column] for column in ("name", "group"))
            if not group:
                continue
            name, group = clean_name(name), _evenly_spaced(clean_name(group, "group"))
            if person := name if name in known else spelt.get(_evenly_spaced(name)):
                groups.setdefault(group, set()).add(person)
        except InvalidInputError as error:
            raise InvalidInputError(f"{row.place}: {error}") from None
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
