"""The one facade. It plays the edge: it sees the face, and hands on nothing but shares."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from veilface.authority.roster import Mode
from veilface.bulk import importing
from veilface.bulk.importing import ImportReport, Progress
from veilface.bulk.parallel import each_photo
from veilface.core.decision import Decision
from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.face import Floats
from veilface.core.folders import StrPath, gallery_folder
from veilface.core.names import clean_name, clean_resources
from veilface.core.policy import Policy
from veilface.core.records import AuditEntry, Enrolment, Person, Status
from veilface.core.settings import Settings
from veilface.embedded.layout import NODES
from veilface.embedded.nodes import Split
from veilface.embedded.site import Site, create_site
from veilface.recognizers.interface import Recognizer
from veilface.recognizers.loading import load_recognizer, recognizer_for
from veilface.recognizers.vectors import MAX_PHOTOS, checked_rows, normalised, template_of
from veilface.vaults.shared.intake import split
from veilface.vaults.shared.quantising import quantise

if TYPE_CHECKING:
    from veilface.vision.reading import Photo


class Gallery:
    """Enrolled people, kept as secret shares. Threads may share one, and processes a folder.

    A photo is a path, bytes, a binary file, a Pillow image or an RGB uint8 array. A refusal is
    a false `Decision`; where nothing was decided, a `VeilfaceError` is raised.
    """

    def __init__(self, site: Site, models: StrPath | None) -> None:
        """Use `create`, `open` or `restore`."""
        self._site = site
        self._models = models
        self._loaded: Recognizer | None = None
        self._loading = threading.Lock()

    @classmethod
    def create(
        cls,
        path: StrPath | None = None,
        *,
        method: str = "shared",
        models: StrPath | None = None,
        dimensions: int | None = None,
        threshold: float | None = None,
    ) -> Self:
        """Make a gallery for photos; or with `dimensions` and `threshold`, for your own vectors."""
        recognizer = None
        if dimensions is None and threshold is None:
            recognizer = load_recognizer(method, models)
            settings = Settings(method, recognizer.dimensions, recognizer.policy, recognizer.tie)
        elif dimensions is None or threshold is None or models is not None:
            raise InvalidInputError("give dimensions and threshold together, and without models")
        else:
            settings = Settings(method, dimensions, Policy(threshold, threshold, threshold), None)
        create_site(gallery_folder(path), settings)
        gallery = cls.open(path, models=models)
        gallery._loaded = recognizer
        return gallery

    @classmethod
    def open(cls, path: StrPath | None = None, *, models: StrPath | None = None) -> Self:
        """`models` is needed only if they are no longer where the gallery remembers them."""
        return cls(Site(gallery_folder(path)), models)

    @classmethod
    def restore(cls, file: StrPath, path: StrPath | None = None, *, passphrase: str) -> Self:
        """Bring a backup back to a new folder, or its keys back to a gallery that lost them."""
        from veilface.embedded.backup import restore

        restore(Path(file), gallery_folder(path), passphrase)
        return cls.open(path)

    def close(self) -> None:
        self._site.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def enroll(
        self,
        name: str,
        photos: "Photo | Iterable[Photo]",
        *,
        allow: str | Iterable[str] | None = None,
        add: bool = False,
        replace: bool = False,
        twin: bool = False,
    ) -> Enrolment:
        """Make one template of the usable photos; the result lists the others.

        `add` keeps the person's templates and `replace` erases them. `twin` lets a face in that
        is enrolled under another name.
        """
        from veilface.vision.reading import as_list, label

        name, resources, mode = clean_name(name), clean_resources(allow), _mode(add, replace)
        photos = as_list(photos)
        if not 1 <= len(photos) <= MAX_PHOTOS:
            raise InvalidInputError(f"an enrolment takes from 1 to {MAX_PHOTOS} photos")
        self._site.check_room(name, mode)
        labels = [label(photo) or f"photo {number}" for number, photo in enumerate(photos, 1)]
        results = list(each_photo(partial(self.recognizer.describe, enrolling=True), photos))
        vectors, used, skipped = importing.sort_out(labels, results)
        if not vectors and isinstance(results[0], PhotoError):
            raise results[0]
        template = template_of(vectors, used, self._settings.policy.same_person)
        self._enrol(name, template, resources, mode, twin)
        return Enrolment(name, len(used), tuple(skipped))

    def import_(
        self, source: StrPath, *, dry_run: bool = False, progress: Progress | None = None
    ) -> ImportReport:
        """Enrol from a folder with a sub-folder per person, or a CSV file of name, photo, allow."""
        listing, policy = importing.list_people(source), self._settings.policy
        rehearsal = importing.Rehearsal(
            policy, lambda name, template: self._site.screen(name, Mode.NEW, _shares(template))
        )
        enrolled = self._site.enrolled(list(listing.people))
        enrol = rehearsal if dry_run else self._enrol
        return importing.import_people(
            listing,
            enrolled,
            partial(self.recognizer.describe, enrolling=True),
            policy.same_person,
            enrol,
            progress,
        )

    def verify(self, name: str, photo: "Photo", *, resource: str | None = None) -> Decision:
        """Is this that person? With `resource`, they must also be allowed there."""
        name, resource = clean_name(name), _resource(resource)
        return self._site.verify(name, resource, _shares(self.recognizer.describe(photo)))

    def identify(self, photo: "Photo", *, resource: str | None = None) -> Decision:
        """Who is this? With `resource`, only those allowed there are searched."""
        resource = _resource(resource)
        return self._site.identify(resource, _shares(self.recognizer.describe(photo)))

    def identify_each(
        self, photos: "Iterable[Photo]", *, resource: str | None = None
    ) -> Iterator[Decision | PhotoError]:
        """Identify many photos on all cores, in order. An unusable one yields its error."""
        resource = _resource(resource)
        for result in each_photo(self.recognizer.describe, photos):
            if isinstance(result, PhotoError):
                yield result
            else:
                yield self._site.identify(resource, _shares(result))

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
        rows = checked_rows(vectors, len(cleaned), self._settings.dimensions)
        if cleaned:
            self._site.enrol(cleaned, _mode(add, replace), clean_resources(allow), _shares(rows))

    def verify_vector(
        self, name: str, vector: ArrayLike, *, resource: str | None = None
    ) -> Decision:
        return self._site.verify(clean_name(name), _resource(resource), self._probe(vector))

    def identify_vector(self, vector: ArrayLike, *, resource: str | None = None) -> Decision:
        return self._site.identify(_resource(resource), self._probe(vector))

    def people(self) -> list[Person]:
        return self._site.people()

    def allow(self, name: str, resource: str) -> bool:
        """Return False if the person was allowed there already."""
        return self._site.permit(clean_name(name), clean_name(resource, "resource"), allowed=True)

    def deny(self, name: str, resource: str) -> bool:
        """Return False if the person was not allowed there anyway."""
        return self._site.permit(clean_name(name), clean_name(resource, "resource"), allowed=False)

    def forget(self, name: str) -> None:
        """Overwrite the person's name and shares. The audit trail keeps a random id."""
        self._site.forget(clean_name(name))

    def unlock(self, name: str) -> None:
        self._site.unlock(clean_name(name))

    def audit(self, *, last: int | None = None) -> list[AuditEntry]:
        """Check the whole trail and return it, or its `last` entries; raise if it was changed."""
        if last is not None and last < 0:
            raise InvalidInputError("last cannot be negative")
        return self._site.audit(last)

    def status(self) -> Status:
        """Count what is enrolled, and check every stored share."""
        return self._site.status()

    def backup(self, file: StrPath, *, passphrase: str, overwrite: bool = False) -> None:
        """Write everything, keys included, to one encrypted file."""
        from veilface.embedded.backup import back_up

        back_up(self._site, Path(file), passphrase, overwrite=overwrite)

    def policy(self) -> Policy:
        return self._site.policy()

    def set_policy(self, policy: Policy) -> None:
        """Change the thresholds or the attempt limits. This is audited."""
        self._site.set_policy(policy)

    @property
    def _settings(self) -> Settings:
        return self._site.ledger.settings

    @property
    def recognizer(self) -> Recognizer:
        """What turns this gallery's photos into features. It is loaded when first needed."""
        with self._loading:
            if self._loaded is None:
                self._loaded = recognizer_for(self._settings, self._models)
            return self._loaded

    def _probe(self, vector: ArrayLike) -> Split:
        return _shares(checked_rows([vector], 1, self._settings.dimensions))

    def _enrol(
        self,
        name: str,
        template: Floats,
        allow: Sequence[str],
        mode: Mode = Mode.NEW,
        twin: bool = False,
    ) -> None:
        self._site.enrol_face(name, mode, allow, _shares(template), twin=twin)


def _shares(vectors: Floats) -> Split:
    """Every call splits afresh, so that no share is ever sent twice."""
    rows = np.atleast_2d(vectors)
    return lambda part: split(quantise(normalised(rows[part])), len(NODES))


def _mode(add: bool, replace: bool) -> Mode:
    if add and replace:
        raise InvalidInputError("choose --add or --replace, not both")
    return Mode.ADD if add else Mode.REPLACE if replace else Mode.NEW


def _resource(resource: str | None) -> str | None:
    return None if resource is None else clean_name(resource, "resource")
