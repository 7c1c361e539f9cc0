"""The paper's data sets, and what it reports for them."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from veilface.core.errors import InvalidInputError
from veilface.evaluation.facesets import FaceSet, Ints

_POSE = re.compile(r"person\d\d(\d)\d\d([+-]\d+)([+-]\d+)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Source:
    title: str
    folder: str
    cropped: bool  # Its pictures are ready crops.
    claimed: tuple[float, ...]  # The paper's P@alpha in per cent, at each of its levels.
    claimed_means: tuple[float, float, float]  # Its precision, recall and F1.
    claimed_on: str = ""  # The paper's own set, where ours stands in for it.
    tuned_on: frozenset[str] = frozenset()  # These people are searched, but never tried.
    min_photos: int = 2

    def read(self, data: Path) -> FaceSet:
        faces = FaceSet.read(data / self.folder)
        people: dict[str, list[Path]] = {}
        for photo, person in zip(faces.photos, faces.people, strict=True):
            people.setdefault(faces.names[person], []).append(photo)
        kept = {name: photos for name, photos in people.items() if len(photos) >= self.min_photos}
        return FaceSet.of(kept, central=not self.cropped)


# The figures are those of the paper's text, where 100 is "about cent per cent".
GEORGIA_TECH = Source(
    "Georgia Tech",
    "gt",
    True,
    (100, 100, 100, 97.1, 96, 94),
    (97, 98, 97.5),
    tuned_on=frozenset(f"s{number:02}" for number in range(1, 21)),
)
POINTING = Source("Pointing'04", "pointing04", False, (100, 100, 100, 99, 97, 96.5), (97, 99, 98.1))
SOURCES = (
    GEORGIA_TECH,
    POINTING,
    Source(
        "LFW", "lfw/images", False, (100, 98.7, 97.4, 96, 94, 91), (95.8, 97.2, 96.5), min_photos=5
    ),
    Source("ORL", "orl", True, (np.nan, 80.1, 73.8, 64.3, 58.2, 56), (68.5, 74.4, 71.4), "BioID"),
)


def sources_in(data: Path) -> list[Source]:
    if present := [source for source in SOURCES if (data / source.folder).is_dir()]:
        return present
    folders = ", ".join(source.folder for source in SOURCES)
    raise InvalidInputError(f"{data} has none of the folders {folders}")


def poses(faces: FaceSet) -> Ints:
    """The sitting, tilt and pan of each Pointing'04 picture, as three rows."""
    matches = [_POSE.match(photo.name) for photo in faces.photos]
    if None in matches:
        odd = faces.photos[matches.index(None)]
        raise InvalidInputError(f"{odd} is not named like person01146+0+15.jpg")
    return np.array([match.groups() for match in matches if match], np.intp).T
