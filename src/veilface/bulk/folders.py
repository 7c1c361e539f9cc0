"""A folder with one sub-folder for each person."""

import os
from pathlib import Path

from veilface.bulk.listing import Listing
from veilface.core.errors import InvalidInputError
from veilface.core.names import clean_name
from veilface.core.records import Skipped

_CLUTTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "icon\r"}
_NOTES = {"readme", "license", "licence", "notes", ".txt", ".md", ".rtf", ".xmp", ".aae"}
_MAX_DEPTH = 20


def list_folder(folder: Path) -> Listing:
    listing = Listing()
    for entry in _entries(folder, listing):
        if not os.path.isdir(entry):
            listing.skip(entry, "it is not in a sub-folder named after a person")
            continue
        try:
            name = clean_name(entry.name)
        except InvalidInputError as error:
            listing.skip(entry, error)
            continue
        if photos := _files(entry, listing, 1):
            listing.person(name).photos.extend(photos)
        else:
            listing.skip(entry, "the folder holds no photos")
    if not listing.people:
        raise InvalidInputError(
            f"{folder} has no sub-folder with photos; put each person's in one named after them"
        )
    return listing


def list_files(folder: Path) -> tuple[list[Path], list[Skipped]]:
    """Everything below `folder` that may be a picture, and what was left out."""
    listing = Listing()
    return _files(folder, listing, 1), listing.skipped


def _files(folder: Path, listing: Listing, depth: int) -> list[Path]:
    """Any file may be a photo, whatever its ending."""
    files = []
    for entry in _entries(folder, listing):
        if os.path.isfile(entry):
            files.append(entry)
        elif not os.path.isdir(entry):
            listing.skip(entry, "it is a broken link, or not an ordinary file")
        elif entry.is_symlink() or depth >= _MAX_DEPTH:
            listing.skip(entry, f"it is a link to a folder, or over {_MAX_DEPTH} folders deep")
        else:
            files += _files(entry, listing, depth + 1)
    return files


def _entries(folder: Path, listing: Listing) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not _is_clutter(entry))
    except OSError as error:
        listing.skip(folder, f"cannot read the folder: {error.strerror}")
        return []


def _is_clutter(entry: Path) -> bool:
    name = entry.name.lower()
    if name.startswith(".") or name in _CLUTTER:
        return True
    return (entry.suffix.lower() or name) in _NOTES and not os.path.isdir(entry)
