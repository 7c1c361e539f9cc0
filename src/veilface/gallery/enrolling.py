"""Enrolling from photos, folders and vectors."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from veilface.authority.desk import Desk, Waived
from veilface.authority.roster import Mode
from veilface.bulk import importing
from veilface.bulk.dask import dask_pool
from veilface.bulk.importing import ImportReport
from veilface.bulk.parallel import Progress, each_photo
from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.folders import StrPath
from veilface.core.keys import Key
from veilface.core.names import clean_name, clean_resources
from veilface.core.records import Enrolment
from veilface.edge.edge import Look
from veilface.edge.portable import portable_edge
from veilface.gallery.handle import Handle
from veilface.recognizers.vectors import MAX_PHOTOS, CosineMatcher

if TYPE_CHECKING:
    from veilface.vision.reading import Photo


class Enrolling(Handle):
    def enroll(
        self,
        name: str,
        photos: "Photo | Iterable[Photo]",
        *,
        allow: str | Iterable[str] | None = None,
        add: bool = False,
        replace: bool = False,
        twin: bool = False,
        new_look: bool = False,
        key: Key | StrPath | None = None,
    ) -> Enrolment:
        """Make one template of the usable photos; the result lists the others.

        `add` keeps the person's templates and `replace` erases them. `twin` lets a face in that
        is enrolled under another name, and `new_look` adds one that does not pass as them yet.
        With a personal `key`, they pass only with it.
        """
        from veilface.vision.reading import label, several

        name, resources, mode = clean_name(name), clean_resources(allow), _mode(add, replace)
        photos = list(several(photos))
        if not 1 <= len(photos) <= MAX_PHOTOS:
            raise InvalidInputError(f"an enrolment takes from 1 to {MAX_PHOTOS} photos")
        key = self.checked_key(key)
        new = self._ask(Desk.check_room, name, mode, self._on_nodes and key is not None)
        labels = [label(photo) or f"photo {number}" for number, photo in enumerate(photos, 1)]
        results = list(each_photo(partial(self._edge.look, key=key), photos))
        looks, used, skipped = importing.sort_out(labels, results)
        if not looks and isinstance(results[0], PhotoError):
            raise results[0]
        offer = self._edge.enrolment(looks, used, key, self.policy())
        self._ask(Desk.enrol_face, offer, name, mode, resources, Waived(twin, new_look))
        return Enrolment(name, new, len(used), tuple(skipped))

    def import_(
        self,
        source: StrPath,
        *,
        dry_run: bool = False,
        key: Key | StrPath | None = None,
        scheduler: str | None = None,
        progress: Progress | None = None,
    ) -> ImportReport:
        """Enrol from a folder with a sub-folder per person, or a CSV file of name, photo, allow.

        With the address of a Dask `scheduler`, its workers read the photos.
        """
        if self._on_nodes and key is not None:
            raise InvalidInputError("a personal key serves one person; enrol each with their own")
        common_key, listing = self.checked_key(key), importing.list_people(source)
        rehearsal = importing.Rehearsal(self.policy())

        def enrol(name: str, looks: list[Look], labels: list[str], allow: Sequence[str]) -> None:
            offer = self._edge.enrolment(looks, labels, common_key, self.policy())
            if not dry_run:
                return self._ask(Desk.enrol_face, offer, name, Mode.NEW, allow, Waived())
            self._ask(Desk.screen, offer, name, Mode.NEW, Waived())
            if self._on_nodes:
                rehearsal.admit(name, CosineMatcher().template(np.array([f for f, _ in looks])))
            return None

        enrolled = self._ask(Desk.enrolled, list(listing.people))
        with dask_pool(scheduler) as pool:
            edge = portable_edge(self.settings, self.recognizer) if pool else lambda: self._edge
            return importing.import_people(
                listing,
                enrolled,
                lambda photo: edge().look(photo, common_key),
                enrol,
                progress,
                pool,
            )

    def enroll_vectors(
        self,
        names: Iterable[str],
        vectors: ArrayLike,
        *,
        allow: str | Iterable[str] | None = None,
        add: bool = False,
        replace: bool = False,
    ) -> None:
        """Make a template of each row, all or none. A name may have several rows."""
        if isinstance(names, str):
            raise InvalidInputError("names must be a list, with one name for each vector")
        cleaned = [clean_name(name) for name in names]
        offer = self._edge.vectors(vectors, len(cleaned))
        if cleaned:
            self._ask(Desk.enrol, offer, cleaned, _mode(add, replace), clean_resources(allow))


def _mode(add: bool, replace: bool) -> Mode:
    if add and replace:
        raise InvalidInputError("choose --add or --replace, not both")
    return Mode.ADD if add else Mode.REPLACE if replace else Mode.NEW
