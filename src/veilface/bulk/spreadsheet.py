"""A CSV file of people, with the columns name, photo and allow."""

import os
import re
from pathlib import Path

from veilface.bulk.listing import Listing
from veilface.bulk.tables import read_rows
from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name, clean_resources


def list_csv(path: Path) -> Listing:
    listing = Listing()
    for row in read_rows(path, ("name", "photo"), ("allow",)):
        try:
            _take(listing, row.cells(), path.parent)
        except InvalidInputError as error:
            listing.skip(row.place, error)
    if not listing.people and not listing.skipped:
        raise InvalidInputError(f"{path} has no rows below its header")
    for person in listing.people.values():
        person.photos = list(dict.fromkeys(person.photos))
    return listing


def _take(listing: Listing, cells: dict[str, str], base: Path) -> None:
    name = clean_name(cells["name"])
    allow = clean_resources(filter(str.strip, re.split("[;,\n]", cells.get("allow", ""))))
    if not (photo := cells["photo"]):
        raise InvalidInputError(f"it gives no photo for {name}")
    person = listing.person(name)
    person.photos.append(base / os.path.expanduser(photo.replace("\\", "/").replace("\0", " ")))
    person.allow.update(allow)
