"""One worker process's view of everything that the routes use."""

import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from veilface.core.errors import InvalidInputError, VeilfaceError
from veilface.core.keys import Key
from veilface.core.methods import METHODS
from veilface.edge.keyfiles import load_key
from veilface.gallery import Gallery
from veilface.service import grants
from veilface.service.signin import SignIn
from veilface.service.web.store.invitations import Invitations
from veilface.service.web.store.keys import Keys
from veilface.service.web.store.preferences import Preferences
from veilface.service.web.store.subjects import Subjects
from veilface.service.web.store.tables import Store
from veilface.service.web.store.tallies import Tallies
from veilface.service.web.workload import Workload
from veilface.vision.detection import Detector
from veilface.vision.models.catalogue import load_detector


@dataclass(frozen=True, slots=True)
class Setup:
    """What a worker process is told."""

    folder: Path | None = None
    models: str | None = None
    key: Path | None = None  # The gallery's own, with cipher-lda.
    proxy: str | None = None  # The public address, if a proxy stands in front.
    queue: int = 32
    grant_seconds: int = grants.SECONDS


class Service:
    def __init__(self, gallery: Gallery, setup: Setup) -> None:
        self.gallery, self.setup = gallery, setup
        self.takes_personal_keys = METHODS[gallery.settings.method].on_nodes
        self._gallery_key = _gallery_key(gallery, setup.key)
        store = Store(gallery)
        self.keys, self.invitations = Keys(store), Invitations(store)
        self.subjects, self.preferences = Subjects(store), Preferences(store)
        self.tallies = Tallies(store)
        self.workload = Workload(setup.queue)
        self.signin = SignIn(gallery, grant_seconds=setup.grant_seconds)
        self.enrolling_subject = threading.Lock()
        self.ready = False

    def __enter__(self) -> Self:
        self.signin.warm_up()
        return self

    def __exit__(self, *_: object) -> None:
        self.workload.close()
        self.signin.close()
        self.tallies.flush()

    @cached_property
    def detector(self) -> Detector:
        return Detector(load_detector(self.gallery.recognizer.tie.source)[1])

    def check(self) -> None:
        """Find out whether enough stores answer."""
        try:
            self.ready = self.gallery.can_decide()
        except VeilfaceError:
            self.ready = False
            raise

    def key(self, presented: Key | None = None) -> Key | None:
        """The key to enrol or match with."""
        return presented or self._gallery_key

    def forget(self, by: Gallery, name: str) -> None:
        person = by.person(name)
        by.forget(name)
        if person:
            self._drop(person.id)

    def tidy(self) -> list[str]:
        """Apply the retention period, and return whom it erased. Drop what is no longer needed."""
        days = self.preferences.chosen().retention_days
        erased = self.gallery.at("retention").forget_unused(days) if days else []
        # Read before the people are, so that nobody who enrols meanwhile seems to be gone.
        known = self.subjects.people() | {c.person_id for c in self.invitations.consents()}
        for person_id in known.difference(person.id for person in self.gallery.people(ids=known)):
            self._drop(person_id)
        for invitation in self.invitations.pending():
            if self.gallery.person(invitation.name):
                self.invitations.remove(invitation.id)
        for part in (self.keys, self.invitations, self.tallies):
            part.sweep()
        return erased

    def _drop(self, person_id: str) -> None:
        self.invitations.remove_consent(person_id)
        self.subjects.remove_person(person_id)


def _gallery_key(gallery: Gallery, file: Path | None) -> Key | None:
    if (gallery.settings.method == "cipher-lda") != (file is not None):
        raise InvalidInputError("serve takes --key FILE with the method cipher-lda, and no other")
    return load_key(file) if file else None
