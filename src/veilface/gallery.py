"""The one facade: it checks what it is given, and passes it from the edge to the gallery's site."""

import copy
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np
import sqlalchemy as sa
from numpy.typing import ArrayLike

from veilface.authority.desk import Desk, Waived
from veilface.authority.limits import Caller
from veilface.authority.roster import Mode
from veilface.bulk import importing
from veilface.bulk.dask import dask_pool
from veilface.bulk.importing import ImportReport, Progress
from veilface.bulk.parallel import each_photo
from veilface.core.decision import Decision
from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.folders import StrPath, gallery_folder
from veilface.core.keys import Key
from veilface.core.methods import METHODS
from veilface.core.names import clean_name, clean_optional, clean_resources
from veilface.core.policy import Policy
from veilface.core.records import (
    AuditEntry,
    AuditQuery,
    Enrolment,
    PeoplePage,
    Person,
    Status,
    StoreHealth,
)
from veilface.core.settings import Settings
from veilface.edge.edge import Edge, Look
from veilface.edge.keyfiles import load_key
from veilface.edge.portable import portable_edge
from veilface.embedded.companions import Companion
from veilface.embedded.layout import is_embedded
from veilface.embedded.site import LocalSite, create_site
from veilface.recognizers.interface import Recognizer
from veilface.recognizers.loading import new_settings
from veilface.recognizers.vectors import MAX_PHOTOS, CosineMatcher
from veilface.storage.database import FORMAT
from veilface.storage.files import check_free

if TYPE_CHECKING:
    from veilface.cluster.edge.site import RemoteSite
    from veilface.vision.reading import Photo

P = ParamSpec("P")
T = TypeVar("T")


class Gallery:
    """Enrolled people, kept as secret shares. Threads may share one, and processes a folder.

    A photo is a path, bytes, a binary file, a Pillow image or an RGB uint8 array. A refusal is
    a false `Decision`; where nothing was decided, a `VeilfaceError` is raised. A `key` is a `Key`,
    or the path of a key file or of its QR code.
    """

    def __init__(self, site: "LocalSite | RemoteSite", models: StrPath | None) -> None:
        """Use `create`, `open` or `restore`."""
        self._site = site
        self._caller = Caller()
        self._edge = Edge(site.settings, models)
        self._on_nodes = METHODS[site.settings.method].on_nodes
        self._companions: dict[str, Companion] = {}

    @classmethod
    def create(
        cls,
        path: StrPath | None = None,
        *,
        method: str = "shared",
        profile: str | None = None,
        models: StrPath | None = None,
        dimensions: int | None = None,
        threshold: float | None = None,
    ) -> Self:
        """Make a gallery for photos; or with `dimensions` and `threshold`, for your own vectors.

        With photos, a `threshold` replaces the method's own.
        """
        settings, recognizer = new_settings(method, profile, models, dimensions, threshold)
        create_site(gallery_folder(path), settings)
        gallery = cls.open(path, models=models)
        gallery._edge.loaded = recognizer
        return gallery

    @classmethod
    def open(cls, path: StrPath | None = None, *, models: StrPath | None = None) -> Self:
        """`models` is needed only if they are no longer where the gallery remembers them."""
        folder = gallery_folder(path)
        if is_embedded(folder):
            return cls(LocalSite(folder), models)
        from veilface.cluster.edge.site import RemoteSite

        return cls(RemoteSite(folder), models)

    @classmethod
    def restore(cls, file: StrPath, path: StrPath | None = None, *, passphrase: str) -> Self:
        """Bring a backup back to a new folder, or its keys back to a gallery that lost them."""
        from veilface.cluster.backup import restore

        restore(Path(file), gallery_folder(path), passphrase)
        return cls.open(path)

    def close(self) -> None:
        while self._companions:
            self._companions.popitem()[1].close()
        self._site.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def at(self, station: str, *, metered: bool = True) -> Self:
        """The same gallery, for a caller that is audited, and limited, under a name of its own."""
        view = copy.copy(self)
        view._caller = Caller(clean_name(station, "station"), metered)
        return view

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
        key = self._key(key)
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
        common_key, listing = self._key(key), importing.list_people(source)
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

    def verify(
        self,
        name: str,
        photo: "Photo",
        *,
        resource: str | None = None,
        key: Key | StrPath | None = None,
    ) -> Decision:
        """Is this that person? With `resource`, they must also be allowed there."""
        name, resource = clean_name(name), _resource(resource)
        return self._ask(Desk.verify, self._edge.probe(photo, self._key(key)), name, resource)

    def identify(
        self, photo: "Photo", *, resource: str | None = None, key: Key | StrPath | None = None
    ) -> Decision:
        """Who is this? With `resource`, only those allowed there are searched."""
        return self._ask(
            Desk.identify, self._edge.probe(photo, self._key(key)), _resource(resource)
        )

    def identify_each(
        self,
        photos: "Iterable[Photo]",
        *,
        resource: str | None = None,
        key: Key | StrPath | None = None,
    ) -> Iterator[Decision | PhotoError]:
        """Identify many photos on all cores, in order. An unusable one yields its error."""
        from veilface.vision.reading import several

        resource, photos = _resource(resource), several(photos)
        for offer in each_photo(partial(self._edge.probe, key=self._key(key)), photos):
            yield (
                offer
                if isinstance(offer, PhotoError)
                else self._ask(Desk.identify, offer, resource)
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

    def verify_vector(
        self,
        name: str,
        vector: ArrayLike,
        *,
        resource: str | None = None,
        key: Key | StrPath | None = None,
    ) -> Decision:
        name, resource = clean_name(name), _resource(resource)
        offer = self._edge.vectors([vector], 1, None if key is None else self._key(key))
        return self._ask(Desk.verify, offer, name, resource)

    def identify_vector(
        self, vector: ArrayLike, *, resource: str | None = None, key: Key | StrPath | None = None
    ) -> Decision:
        offer = self._edge.vectors([vector], 1, None if key is None else self._key(key))
        return self._ask(Desk.identify, offer, _resource(resource))

    def people(self, *, ids: Iterable[str] | None = None) -> list[Person]:
        """Everybody, or those with these ids, by name."""
        return self._ask(Desk.people, None if ids is None else [clean_name(i, "id") for i in ids])

    def person(self, name: str) -> Person | None:
        return self._ask(Desk.person, clean_name(name))

    def find_people(self, search: str = "", *, offset: int = 0, limit: int = 100) -> PeoplePage:
        """A page of those with this text, in any case, in their name or one of their resources."""
        if not (offset >= 0 and 0 <= limit <= 10_000):
            raise InvalidInputError("a page starts at 0 or later, and holds up to 10,000 people")
        part = clean_name(search, "search") if search.strip() else None
        return self._ask(Desk.find_people, part, min(offset, 1 << 62), limit)

    def resources(self) -> set[str]:
        """Those at which anybody is allowed."""
        return self._ask(Desk.resources)

    def permissions(self, decision: Decision) -> tuple[str, ...]:
        """Decrypt the permission vector that secure-knn releases with an accept."""
        if not (decision.person_id and decision.permissions):
            raise InvalidInputError("only an accept by secure-knn has a permission vector")
        return self._ask(Desk.permissions, decision.person_id, decision.permissions)

    def allow(self, name: str, resource: str) -> bool:
        """Return False if the person was allowed there already."""
        return self._ask(Desk.permit, clean_name(name), clean_name(resource, "resource"), True)

    def deny(self, name: str, resource: str) -> bool:
        """Return False if the person was not allowed there anyway."""
        return self._ask(Desk.permit, clean_name(name), clean_name(resource, "resource"), False)

    def forget(self, name: str) -> None:
        """Overwrite the person's name and shares. The audit trail keeps a random id."""
        self._ask(Desk.forget, clean_name(name))

    def forget_unused(self, days: float) -> list[str]:
        """Forget whoever was neither enrolled nor accepted in so many days; return their names."""
        if not days > 0:
            raise InvalidInputError("a retention period must be above 0 days")
        return self._ask(Desk.forget_unused, float(days))

    def unlock(self, name: str) -> None:
        self._ask(Desk.unlock, clean_name(name))

    def audit(self, *, last: int | None = None) -> list[AuditEntry]:
        """Check the whole trail and return it, or its `last` entries; raise if it was changed."""
        return self._ask(Desk.audit, _count(last, "last")).trusted()

    def find_audit(
        self,
        *,
        name: str | None = None,
        event: str | None = None,
        outcome: str | None = None,
        resource: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: int | None = None,
        limit: int | None = 100,
    ) -> list[AuditEntry]:
        """The newest entries that fit, with numbers below `before`. Only these are checked."""
        texts = {"name": name, "event": event, "outcome": outcome, "resource": resource}
        name, event, outcome, resource = (
            clean_optional(text, what) for what, text in texts.items()
        )
        before, limit = _count(before, "before"), _count(limit, "limit")
        query = AuditQuery(name, event, outcome, resource, since, until, before, limit)
        return self._ask(Desk.find_audit, query)

    def note(
        self,
        event: str,
        outcome: str = "done",
        *,
        name: str | None = None,
        resource: str | None = None,
    ) -> None:
        """Add an entry of your own to the audit trail. An unknown name is left out of it."""
        event, outcome = clean_name(event, "event"), clean_name(outcome, "outcome")
        self._ask(Desk.note, event, outcome, clean_optional(name, "name"), _resource(resource))

    def health(self) -> tuple[StoreHealth, ...]:
        """Whether each store answers. It is quick; `status` also opens every share."""
        return self._ask(Desk.health)

    def can_decide(self) -> bool:
        """Whether enough stores answer."""
        stores = self.health()
        return sum(not store.problem for store in stores) >= self._site.quorum(len(stores))

    def status(self) -> Status:
        """Count what is enrolled, and check every stored share."""
        census, settings, model = self._ask(Desk.census), self.settings, self.settings.model
        return Status(
            gallery=self._site.layout.folder,
            keys=self._site.layout.keys,
            format=FORMAT,
            method=settings.method,
            profile=settings.profile,
            summary=METHODS[settings.method].summary.format(nodes=self._site.nodes),
            model=model.name if model else None,
            model_licence=model.licence if model else None,
            dimensions=settings.dimensions,
            policy=self.policy(),
            **census._asdict(),
        )

    def backup(self, file: StrPath, *, passphrase: str, overwrite: bool = False) -> None:
        """Write everything, keys included, to one encrypted file."""
        check_free(Path(file), overwrite=overwrite)
        self._site.back_up(Path(file), passphrase)

    def policy(self) -> Policy:
        return self._ask(Desk.policy)

    def set_policy(self, policy: Policy) -> None:
        """Change the thresholds or the attempt limits. This is audited."""
        self._ask(Desk.set_policy, policy)

    def companion(self, name: str, schema: sa.MetaData) -> Companion:
        """A further store in this folder, with a key of its own. It is backed up with the rest."""
        if name not in self._companions:
            opened = Companion(self._site.layout, name, schema)
            if self._companions.setdefault(name, opened) is not opened:
                opened.close()  # Another thread was quicker.
        return self._companions[name]

    @property
    def settings(self) -> Settings:
        """What the gallery was when it was opened. `policy` may have changed since."""
        return self._site.settings

    @property
    def recognizer(self) -> Recognizer:
        """What turns this gallery's photos into features. It is loaded when first needed."""
        return self._edge.recognizer

    def _ask(
        self, errand: Callable[Concatenate[Desk, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return self._site.ask(self._caller, errand, *args, **kwargs)

    def _key(self, given: Key | StrPath | None) -> Key | None:
        key = None if given is None else load_key(given)
        self._edge.check_key(key)
        return key


@contextmanager
def throwaway(**options: Any) -> Iterator[Gallery]:
    """An empty gallery that leaves nothing behind, not even its keys."""
    with tempfile.TemporaryDirectory() as folder, Gallery.create(folder, **options) as gallery:
        keys = gallery.status().keys
        try:
            yield gallery
        finally:
            shutil.rmtree(keys, ignore_errors=True)


def _mode(add: bool, replace: bool) -> Mode:
    if add and replace:
        raise InvalidInputError("choose --add or --replace, not both")
    return Mode.ADD if add else Mode.REPLACE if replace else Mode.NEW


def _resource(resource: str | None) -> str | None:
    return clean_optional(resource, "resource")


def _count(number: int | None, what: str) -> int | None:
    if number is not None and number < 0:
        raise InvalidInputError(f"{what} cannot be negative")
    return None if number is None else min(int(number), 1 << 62)
