"""The audit trail, the stores' health, and backups."""

from datetime import datetime
from pathlib import Path

from veilface.authority.desk import Desk
from veilface.core.errors import InvalidInputError
from veilface.core.folders import StrPath
from veilface.core.methods import METHODS
from veilface.core.names import clean_name, clean_optional
from veilface.core.records import AuditEntry, AuditQuery, Status, StoreHealth
from veilface.gallery.handle import Handle
from veilface.storage.database import FORMAT
from veilface.storage.files import check_free


class Upkeep(Handle):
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
        self._ask(
            Desk.note,
            event,
            outcome,
            clean_optional(name, "name"),
            clean_optional(resource, "resource"),
        )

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


def _count(number: int | None, what: str) -> int | None:
    if number is not None and number < 0:
        raise InvalidInputError(f"{what} cannot be negative")
    return None if number is None else min(int(number), 1 << 62)
