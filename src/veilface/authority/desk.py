"""All that an edge can ask of the authority, embedded or over the network."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import NamedTuple

from veilface.authority import directory, inspection, register
from veilface.authority.attempts import Ask, Attempts
from veilface.authority.audit import Event
from veilface.authority.holders import Holders
from veilface.authority.inspection import Inspection
from veilface.authority.ledger import Ledger
from veilface.authority.limits import Caller
from veilface.authority.roster import Mode, Roster
from veilface.core.decision import Decision
from veilface.core.errors import (
    DifferentPeopleError,
    DuplicateFaceError,
    EnrolmentRefusedError,
    StorageError,
    UnavailableError,
)
from veilface.core.offers import Offer
from veilface.core.policy import Policy
from veilface.core.records import AuditEntry, AuditQuery, PeoplePage, Person, StoreHealth


class Turns(NamedTuple):
    """What may go on at once. Each is re-entrant, and `change` is taken before the others."""

    read: AbstractContextManager[object]  # Beside other readers, and beside a change's staging.
    change: AbstractContextManager[object]  # One at a time.
    commit: AbstractContextManager[object]  # With no reader.


class Waived(NamedTuple):
    """The checks of an enrolment that an administrator has chosen to do without."""

    twin: bool = False
    new_look: bool = False


class Census(NamedTuple):
    people: int
    templates: int
    stores: tuple[StoreHealth, ...]
    lacking: str | None


class Desk:
    def __init__(self, ledger: Ledger, holders: Holders, turns: Turns, caller: Caller) -> None:
        self._ledger = ledger
        self._holders = holders
        self._turns = turns
        self._edge = caller.edge
        self._roster = Roster(ledger, caller.edge)
        self._attempts = Attempts(ledger, caller)

    def verify(self, offer: Offer, name: str, resource: str | None) -> Decision:
        with self._turns.read:
            return self._attempts.verify(name, resource, self._ask(offer))

    def identify(self, offer: Offer, resource: str | None) -> Decision:
        with self._turns.read:
            return self._attempts.identify(resource, self._ask(offer))

    def screen(self, offer: Offer, name: str, mode: Mode, waived: Waived) -> None:
        """Refuse a face that belongs to another name, or that is added to a stranger's."""
        ask = self._ask(offer)
        with self._turns.read:
            if mode is Mode.ADD and not (waived.new_look or self._attempts.could_be(name, ask)):
                raise DifferentPeopleError(
                    f"these photos{' and this key' * offer.keyed} do not pass as {name}; "
                    "if you are sure that it is them, use --new-look"
                )
            if not (waived.twin or offer.keyed) and (
                others := self._attempts.lookalikes(ask) - {name}
            ):
                raise DuplicateFaceError.of(others)

    def enrol(self, offer: Offer, names: Sequence[str], mode: Mode, allow: Sequence[str]) -> None:
        """The templates are stored first. The enrolment counts once the authority commits it."""
        with self._turns.change:
            plan = self._roster.plan(names, mode, offer.keyed)
            try:
                self._holders.stage(plan.change, offer)
                with self._turns.commit:
                    self._roster.commit(plan, allow)
            finally:
                with suppress(UnavailableError):  # The next operation tries again.
                    self._holders.settle(scrub=len(plan.change.erased) > 0)

    def enrol_face(
        self, offer: Offer, name: str, mode: Mode, allow: Sequence[str], waived: Waived
    ) -> None:
        with self._turns.change:
            try:
                self.screen(offer, name, mode, waived)
            except EnrolmentRefusedError:  # The refusal says whose face it is.
                self._ledger.record(self._edge, Event(mode, "refused"))
                raise
            self.enrol(offer, [name], mode, allow)

    def check_room(self, name: str, mode: Mode, keyed: bool) -> bool:
        """Refuse a taken name, or an eleventh template, early. Return whether the name is new."""
        with self._turns.read:
            return not self._roster.plan([name], mode, keyed).known

    def forget(self, name: str) -> None:
        with self._turns.change:
            with self._turns.commit:
                self._roster.forget([name])
            self._overwrite(name)

    def forget_unused(self, days: float) -> list[str]:
        with self._turns.change:
            with self._turns.commit:
                if names := self._roster.unused(days):
                    self._roster.forget(names)
            if names:
                self._overwrite("whoever went unused")
            return names

    def permit(self, name: str, resource: str, allowed: bool) -> bool:
        with self._turns.commit:
            return self._roster.permit(name, resource, allowed=allowed)

    def unlock(self, name: str) -> None:
        with self._turns.read:
            self._roster.unlock(name)

    def note(self, event: str, outcome: str, name: str | None, resource: str | None) -> None:
        found = self.person(name) if name else None
        with self._turns.read:
            person = found.id if found else None
            self._ledger.record(self._edge, Event(event, outcome, person, resource))

    def policy(self) -> Policy:
        with self._turns.read, self._ledger.database.transaction():
            self._ledger.version()
            return self._ledger.policy

    def set_policy(self, policy: Policy) -> None:
        with self._turns.change, self._turns.commit:
            self._ledger.set_policy(self._edge, policy)

    def enrolled(self, names: Sequence[str]) -> set[str]:
        with self._turns.read:
            return self._roster.enrolled(names)

    def people(self, ids: list[str] | None) -> list[Person]:
        with self._turns.read, self._ledger.database.transaction() as connection:
            return directory.everybody(connection, ids)

    def person(self, name: str) -> Person | None:
        with self._turns.read, self._ledger.database.transaction() as connection:
            return directory.described(connection, "lookup", self._ledger.lookup(name))

    def find_people(self, search: str | None, offset: int, limit: int) -> PeoplePage:
        with self._turns.read, self._ledger.database.transaction() as connection:
            return directory.search(connection, search or "", offset, limit)

    def resources(self) -> set[str]:
        with self._turns.read, self._ledger.database.transaction() as connection:
            return directory.resources(connection)

    def permissions(self, person: str, sealed: bytes) -> tuple[str, ...]:
        return self._ledger.open_permissions(person, sealed)

    def audit(self, last: int | None) -> Inspection:
        return inspection.inspect(self._ledger, last, self._turns.read)

    def find_audit(self, query: AuditQuery) -> list[AuditEntry]:
        with self._turns.read:
            return inspection.find(self._ledger, query)

    def health(self) -> tuple[StoreHealth, ...]:
        with self._turns.read:
            return self._holders.health(None)

    def census(self) -> Census:
        """Count what is enrolled, and have every stored share checked."""
        with self._turns.change:
            with self._ledger.database.transaction() as connection:
                people, templates = register.totals(connection)
            stores = self._holders.health(templates)
            sound = not any(store.problem for store in stores)
            return Census(people, templates, stores, self._holders.lacking() if sound else None)

    def scrub(self) -> None:
        """Overwrite whatever is left of those who were erased."""
        try:
            self._ledger.database.scrub()
        finally:
            self._holders.settle(scrub=True)

    def _overwrite(self, who: str) -> None:
        try:
            self.scrub()
        except UnavailableError as error:
            raise StorageError(
                f"{who} can no longer be matched, but is not yet overwritten everywhere. That is "
                f"finished when the gallery is next opened, once this is put right: {error}"
            ) from error

    def _ask(self, offer: Offer) -> Ask:
        return Ask(partial(self._holders.match, offer=offer), offer.keyed)
