"""A face set as one recognizer sees it. The features stay in memory."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from veilface.bulk.parallel import Pool, Progress, with_progress
from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.face import Floats
from veilface.core.records import Skipped
from veilface.edge.edge import Edge
from veilface.evaluation.facesets import FaceSet, Ints
from veilface.recognizers.interface import Recognizer


class TooFewError(InvalidInputError):
    """The photos are too few to measure this."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Described:
    """Arrays have a row for every photo of `faces`, of which only `photos` take part."""

    faces: FaceSet
    recognizer: Recognizer
    as_probe: Floats
    as_enrolled: Floats
    usable: NDArray[np.bool_]
    problems: dict[int, Skipped]
    photos: Ints

    def only(self, names: Collection[str]) -> Self:
        chosen = np.array([name in names for name in self.faces.names])
        return replace(self, photos=self.photos[chosen[self.faces.people[self.photos]]])

    def by_person(self) -> list[Ints]:
        """The usable photos of each person who has any, in their order."""
        photos = self.photos[self.usable[self.photos]]
        photos = photos[np.argsort(self.faces.people[photos], kind="stable")]
        starts = np.unique(self.faces.people[photos], return_index=True)[1]
        return np.split(photos, starts)[1:]


def describe(
    faces: FaceSet,
    recognizer: Recognizer,
    progress: Progress | None = None,
    remote: tuple[Pool, Callable[[], Edge]] | None = None,
) -> Described:
    """Describe every photo as a probe and as an enrolment, on all cores or by `remote` edges."""
    if len(faces.names) < 2:
        raise TooFewError("it takes two people or more, each in a sub-folder of their own")
    pool, edge = remote or (None, None)
    sight: Callable[[], Recognizer] = (lambda: edge().recognizer) if edge else lambda: recognizer
    central, alike = faces.central, False  # Set once it has shown that it treats the two alike.

    def both(photo: Path) -> tuple[Floats, Floats]:
        nonlocal alike
        probe = sight().describe(photo, central=central)
        if alike:
            return probe, probe
        enrolled = sight().describe(photo, central=central, enrolling=True)
        alike = np.array_equal(probe, enrolled)
        return probe, enrolled

    count, problems = len(faces.photos), {}
    rows = np.zeros((2, count, 0))
    for index, result in enumerate(with_progress(both, faces.photos, progress, pool)):
        if isinstance(result, PhotoError):
            problems[index] = Skipped(faces.label(index), result.reason, result.problem)
        else:
            if not rows.size:
                copies = 1 if np.array_equal(*result) else 2
                rows = np.zeros((copies, count, len(result[0])), result[0].dtype)
            rows[:, index] = result[: len(rows)]

    usable = ~np.isin(np.arange(count), list(problems))
    if len(set(faces.people[usable])) < 2:
        first = "".join(f"; {p.photo}: {p.message}" for p in list(problems.values())[:1])
        raise TooFewError(f"it takes usable photos of two people{first}")
    return Described(faces, recognizer, rows[0], rows[-1], usable, problems, np.arange(count))
