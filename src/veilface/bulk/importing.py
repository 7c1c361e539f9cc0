"""Enrolling everybody in a listing, one whole person at a time."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np

from veilface.bulk.folders import list_folder
from veilface.bulk.listing import Listing
from veilface.bulk.parallel import Pool, Progress, each_photo
from veilface.bulk.spreadsheet import list_csv
from veilface.core.errors import (
    AlreadyEnrolledError,
    DuplicateFaceError,
    EnrolmentRefusedError,
    PhotoError,
)
from veilface.core.face import Floats
from veilface.core.folders import StrPath
from veilface.core.policy import Policy, Purpose
from veilface.core.records import Skipped
from veilface.recognizers.vectors import MAX_PHOTOS

T = TypeVar("T")
Enrol = Callable[[str, list[T], list[str], Sequence[str]], None]  # Name, looks, labels, resources.


@dataclass(slots=True)
class ImportReport:
    enrolled: list[str] = field(default_factory=list)  # In a dry run, who would be.
    already: list[str] = field(default_factory=list)  # Enrolled before, and left as they are.
    left_out: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)


def list_people(source: StrPath) -> Listing:
    return list_folder(Path(source)) if os.path.isdir(source) else list_csv(Path(source))


def sort_out(
    labels: Iterable[str], results: Iterable[T | PhotoError]
) -> tuple[list[T], list[str], list[Skipped]]:
    """The usable photos' results and labels, and why the others are not."""
    looks, used, skipped = [], [], []
    for label, result in zip(labels, results, strict=True):
        if isinstance(result, PhotoError):
            skipped.append(Skipped(label, result.reason, result.problem))
        else:
            looks.append(result)
            used.append(label)
    return looks, used, skipped


def import_people(
    listing: Listing,
    enrolled: set[str],
    look: Callable[[Path], T],
    enrol: Enrol[T],
    progress: Progress | None,
    pool: Pool | None,
) -> ImportReport:
    """Those already `enrolled` are passed over unread, so an interrupted import can be rerun."""
    report = ImportReport(skipped=list(listing.skipped))
    waiting = {}
    for name, person in listing.people.items():
        if name in enrolled:
            report.already.append(name)
        else:
            waiting[name] = person
            excess, person.photos = person.photos[MAX_PHOTOS:], person.photos[:MAX_PHOTOS]
            too_many = f"an enrolment takes at most {MAX_PHOTOS} photos"
            report.skipped += (Skipped(str(photo), "invalid", too_many) for photo in excess)

    photos, done = [photo for person in waiting.values() for photo in person.photos], 0
    with closing(each_photo(look, photos, pool)) as results:
        for name, person in waiting.items():
            labels = [str(photo) for photo in person.photos]
            looks, used, skipped = sort_out(labels, islice(results, len(labels)))
            report.skipped += skipped
            outcome = report.left_out
            try:
                if looks:
                    enrol(name, looks, used, sorted(person.allow))
                    outcome = report.enrolled
            except AlreadyEnrolledError:  # By another process, meanwhile.
                outcome = report.already
            except EnrolmentRefusedError as error:
                report.skipped += (Skipped(label, "refused", str(error)) for label in used)
            outcome.append(name)
            done += len(labels)
            if progress:
                progress(done, len(photos))
    return report


class Rehearsal:
    """In a dry run, notices one face under two of the new names."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._names: list[str] = []
        self._templates = np.empty((0, 0), np.float32)

    def admit(self, name: str, template: Floats) -> None:
        count = len(self._names)
        if count == len(self._templates):
            self._templates = np.resize(self._templates, (2 * count + 1, len(template)))
        self._templates[count] = template
        cosines = self._templates[:count] @ self._templates[count]
        alike = np.flatnonzero(cosines >= self._policy.threshold(Purpose.SCREEN, count))
        if alike.size:
            raise DuplicateFaceError.of(self._names[index] for index in alike)
        self._names.append(name)
