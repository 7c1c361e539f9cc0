"""Photos, whom each one shows, and the pairs to compare, if a file lists them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from veilface.bulk.folders import list_folder
from veilface.core.errors import InvalidInputError
from veilface.core.folders import StrPath
from veilface.core.records import Skipped
from veilface.evaluation.pairs import Numbered, read_pairs

Ints = NDArray[np.intp]


class Pairs(NamedTuple):
    """Each array has a value for each pair. The first photo is enrolled, and the second tried."""

    first: Ints
    second: Ints
    fold: Ints


@dataclass(frozen=True, slots=True, eq=False)
class FaceSet:
    """A person is an index into `names`, and a photo an index into `photos`."""

    names: Sequence[str]
    photos: Sequence[Path]
    people: Ints  # Whom each photo shows.
    pairs: Pairs | None = None
    central: bool = False  # The labelled face is the one nearest the middle.
    skipped: Sequence[Skipped] = ()  # Files that belong to nobody.

    @classmethod
    def of(cls, people: Mapping[str, Iterable[StrPath]], *, central: bool = False) -> Self:
        listed = [[Path(photo) for photo in photos] for photos in people.values()]
        owners = np.repeat(np.arange(len(listed)), [len(photos) for photos in listed] or 0)
        return cls(list(people), [p for photos in listed for p in photos], owners, central=central)

    @classmethod
    def read(cls, folder: StrPath, pairs: StrPath | None = None) -> Self:
        """A folder with a sub-folder per person. With `pairs`, only the photos that it names."""
        if not os.path.isdir(folder):
            raise InvalidInputError(f"{folder} is not a folder")
        if pairs is None:
            listing = list_folder(Path(folder))
            faces = cls.of({name: person.photos for name, person in listing.people.items()})
            return replace(faces, skipped=listing.skipped)

        listed = read_pairs(Path(pairs))
        wanted = sorted({photo for pair in listed for photo in (pair.first, pair.second)})
        people: dict[str, list[Path]] = {}
        for photo, path in zip(wanted, _find(Path(folder), wanted), strict=True):
            people.setdefault(photo.name, []).append(path)
        index = {photo: number for number, photo in enumerate(wanted)}
        columns = np.array([(index[p.first], index[p.second], p.fold) for p in listed]).T
        return replace(cls.of(people, central=True), pairs=Pairs(*columns))

    def only(self, photos: Ints) -> Self:
        """These photos as a set of their own, without pairs."""
        return self.of(self.by_name(photos), central=self.central)

    def by_name(self, photos: Ints | None = None) -> dict[str, list[Path]]:
        people: dict[str, list[Path]] = {}
        for photo in range(len(self.photos)) if photos is None else photos:
            people.setdefault(self.names[self.people[photo]], []).append(self.photos[photo])
        return people

    def label(self, photo: int) -> str:
        """The person and the file's name, without the rest of the path."""
        return f"{self.names[self.people[photo]]}/{self.photos[photo].name}"


def _find(folder: Path, wanted: Sequence[Numbered]) -> list[Path]:
    """Look in `folder`, and one level down. A missing file is later counted as unreadable."""
    found = {
        (name, path.stem.rpartition("_")[2].lstrip("0")): path
        for listed_as, person in list_folder(folder).people.items()
        for path in person.photos
        for name in (listed_as, path.parent.name)
    }
    paths = [found.get((name, str(number).lstrip("0"))) for name, number in wanted]
    usual = [folder / name / f"{name}_{number:04}.jpg" for name, number in wanted]
    if not any(paths):
        raise InvalidInputError(f"{folder} has none of the pairs' photos, such as {usual[0]}")
    return [path or missing for path, missing in zip(paths, usual, strict=True)]
