"""Looking people up, their permissions, and erasing them."""

from collections.abc import Iterable

import sqlalchemy as sa

from veilface.authority.desk import Desk
from veilface.core.decision import Decision
from veilface.core.errors import InvalidInputError, StorageError, UnknownPersonError
from veilface.core.names import clean_name
from veilface.core.records import PeoplePage, Person
from veilface.gallery.handle import Handle


class People(Handle):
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
        name = clean_name(name)
        try:
            self._ask(Desk.forget, name)
        except (UnknownPersonError, StorageError):  # They may only have been invited.
            self._forget_in_companions([name])
            raise
        self._forget_in_companions([name])

    def forget_unused(self, days: float) -> list[str]:
        """Forget whoever was neither enrolled nor accepted in so many days; return their names."""
        if not days > 0:
            raise InvalidInputError("a retention period must be above 0 days")
        if names := self._ask(Desk.forget_unused, float(days)):
            self._forget_in_companions(names)
        return names

    def unlock(self, name: str) -> None:
        self._ask(Desk.unlock, clean_name(name))

    def _forget_in_companions(self, names: list[str]) -> None:
        for companion in self._site.layout.companions():
            self.companion(companion, sa.MetaData()).forget(names)
