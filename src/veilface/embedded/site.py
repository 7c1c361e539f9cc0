"""An embedded gallery's authority and stores. Each operation has the folder to itself."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from veilface.authority import register
from veilface.authority.attempts import Ask, Attempts
from veilface.authority.audit import Event
from veilface.authority.inspection import read_audit
from veilface.authority.ledger import Ledger
from veilface.authority.roster import Mode, Roster
from veilface.core.decision import Decision
from veilface.core.errors import (
    DifferentPeopleError,
    DuplicateFaceError,
    EnrolmentRefusedError,
    GalleryNotFoundError,
    StorageError,
    UnavailableError,
)
from veilface.core.methods import METHODS
from veilface.core.offers import Offer
from veilface.core.policy import Policy
from veilface.core.records import AuditEntry, Person, Status
from veilface.core.settings import Settings
from veilface.embedded.holders import Holders
from veilface.embedded.layout import AUTHORITY, building, holds_gallery, open_authority
from veilface.embedded.nodes import LocalNodes, create_nodes
from veilface.embedded.vault import LocalVault, create_vault
from veilface.storage.database import FORMAT
from veilface.storage.lock import FolderLock
from veilface.storage.sealing import SealingKey


class Waived(NamedTuple):
    """The checks of an enrolment that an administrator has chosen to do without."""

    twin: bool = False
    new_look: bool = False


_NOTHING = Waived()


def create_site(folder: Path, settings: Settings) -> None:
    with building(folder) as layout:
        key = SealingKey.generate()
        key.save(layout.key(AUTHORITY))
        path = layout.database(AUTHORITY)
        Ledger.create(path, key, layout.anchor, settings, layout.id).database.close()
        if METHODS[settings.method].shared:
            create_nodes(layout, settings.dimensions)
        else:
            create_vault(layout)


class Site:
    def __init__(self, folder: Path) -> None:
        if not holds_gallery(folder):
            raise GalleryNotFoundError(
                f"there is no gallery in {folder}; make one with `veilface enroll NAME PHOTO`, "
                "or point --gallery at yours"
            )
        self.turn = FolderLock(folder)
        with ExitStack() as undo, self.turn:
            undo.callback(self.turn.close)
            self.layout, database = open_authority(folder)
            undo.callback(database.close)
            self.turn.watch(database.path)
            self.ledger = Ledger(
                database, SealingKey.load(self.layout.key(AUTHORITY)), self.layout.anchor
            )
            kind = LocalNodes if METHODS[self.ledger.settings.method].shared else LocalVault
            self.holders: Holders = kind(self.layout, self.ledger)
            self._roster, self._attempts = Roster(self.ledger), Attempts(self.ledger)
            with suppress(UnavailableError):  # Whatever needs the broken part will say so.
                self._scrub()  # Finishes what a killed process began.
            undo.pop_all()

    def close(self) -> None:
        self.turn.close()
        self.holders.close()
        self.ledger.database.close()

    def verify(self, name: str, resource: str | None, offer: Offer) -> Decision:
        with self.turn:
            return self._attempts.verify(name, resource, self._ask(offer))

    def identify(self, resource: str | None, offer: Offer) -> Decision:
        with self.turn:
            return self._attempts.identify(resource, self._ask(offer))

    def screen(self, name: str, mode: Mode, offer: Offer, waived: Waived = _NOTHING) -> None:
        """Refuse a face that belongs to another name, or that is added to a stranger's."""
        ask = self._ask(offer)
        with self.turn:
            if mode is Mode.ADD and not (waived.new_look or self._attempts.could_be(name, ask)):
                raise DifferentPeopleError(
                    f"these photos{' and this key' * offer.keyed} do not pass as {name}; "
                    "if you are sure that it is them, use --new-look"
                )
            if not (waived.twin or offer.keyed) and (
                others := self._attempts.lookalikes(ask) - {name}
            ):
                raise DuplicateFaceError.of(others)

    def enrol(self, names: Sequence[str], mode: Mode, allow: Sequence[str], offer: Offer) -> None:
        """The templates are stored first. The enrolment counts once the authority commits it."""
        with self.turn:
            plan = self._roster.plan(names, mode, offer.keyed)
            try:
                self.holders.stage(plan.change, offer)
                self._roster.commit(plan, allow)
            finally:
                with suppress(UnavailableError):  # The next operation tries again.
                    self.holders.settle(scrub=len(plan.change.erased) > 0)

    def enrol_face(
        self, name: str, mode: Mode, allow: Sequence[str], offer: Offer, waived: Waived = _NOTHING
    ) -> None:
        with self.turn:
            try:
                self.screen(name, mode, offer, waived)
            except EnrolmentRefusedError:
                self.ledger.record(Event(mode, "refused"))  # The refusal said whose face it is.
                raise
            self.enrol([name], mode, allow, offer)

    def check_room(self, name: str, mode: Mode, *, keyed: bool) -> bool:
        """Refuse a taken name, or an eleventh template, early. Return whether the name is new."""
        with self.turn:
            return not self._roster.plan([name], mode, keyed).known

    def forget(self, name: str) -> None:
        with self.turn:
            self._roster.forget(name)
            try:
                self._scrub()
            except UnavailableError as error:
                raise StorageError(
                    f"{name} can no longer be matched, but is not yet overwritten everywhere. "
                    f"That is finished when the gallery is next opened, once this is put right: "
                    f"{error}"
                ) from error

    def permit(self, name: str, resource: str, *, allowed: bool) -> bool:
        with self.turn:
            return self._roster.permit(name, resource, allowed=allowed)

    def unlock(self, name: str) -> None:
        with self.turn:
            self._roster.unlock(name)

    def policy(self) -> Policy:
        with self.turn, self.ledger.database.transaction():
            self.ledger.version()
            return self.ledger.settings.policy

    def set_policy(self, policy: Policy) -> None:
        with self.turn:
            self.ledger.set_policy(policy)

    def enrolled(self, names: Sequence[str]) -> set[str]:
        with self.turn:
            return self._roster.enrolled(names)

    def people(self) -> list[Person]:
        with self.turn, self.ledger.database.transaction() as connection:
            return register.everybody(connection)

    def audit(self, last: int | None) -> list[AuditEntry]:
        return read_audit(self.ledger, last, self.turn)

    def status(self) -> Status:
        with self.turn:
            with self.ledger.database.transaction() as connection:
                people, templates = register.totals(connection)
                self.ledger.version()
            settings, model = self.ledger.settings, self.ledger.settings.model
            stores = self.holders.health(templates)
            return Status(
                gallery=self.layout.folder,
                keys=self.layout.keys,
                format=FORMAT,
                method=settings.method,
                profile=settings.profile,
                summary=METHODS[settings.method].summary,
                model=model.name if model else None,
                model_licence=model.licence if model else None,
                dimensions=settings.dimensions,
                people=people,
                templates=templates,
                policy=settings.policy,
                stores=stores,
                lacking=None if any(s.problem for s in stores) else self.holders.lacking(),
            )

    def _ask(self, offer: Offer) -> Ask:
        return Ask(partial(self.holders.match, offer=offer), offer.keyed)

    def _scrub(self) -> None:
        try:
            self.ledger.database.scrub()
        finally:
            self.holders.settle(scrub=True)
