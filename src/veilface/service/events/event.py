"""What other systems are told."""

import secrets
import time
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from veilface.service.outcomes import Outcome


class Kind(StrEnum):
    GRANTED = "granted"
    EXPIRED = "expired"  # It was granted, but is told too late to act on.
    RECOGNISED = "recognised"  # A match that earned no grant. A photo can cause it.
    REFUSED = "refused"
    UNDECIDED = "undecided"
    TEST = "test"


class Event(msgspec.Struct, frozen=True, kw_only=True):
    kind: Kind
    id: str = msgspec.field(default_factory=lambda: f"evt_{secrets.token_hex(12)}")
    time: datetime = msgspec.field(default_factory=lambda: datetime.now(UTC))
    station: str | None = None
    resource: str | None = None
    reason: str | None = None
    person: str | None = None
    person_id: str | None = None
    expires: int | None = None
    grant: str | None = None

    @classmethod
    def of(cls, outcome: Outcome, station: str, resource: str | None) -> Self:
        grant, otherwise = outcome.grant, Kind.REFUSED if outcome.refused else Kind.UNDECIDED
        return cls(
            kind=Kind.GRANTED if grant else Kind.RECOGNISED if outcome else otherwise,
            station=station,
            resource=resource,
            reason=outcome.reason,
            person=outcome.person,
            person_id=outcome.person_id,
            expires=grant.expires if grant else None,
            grant=grant.token if grant else None,
        )

    def __repr__(self) -> str:
        return f"<Event {self.id}, {self.kind}>"

    def seconds_left(self) -> int:
        """Whole seconds in which its grant may still be sent. One more is kept for the way."""
        return max(int((self.expires or 0) - time.time()) - 1, 0)

    def as_of_now(self) -> Self:
        """Call this at the last moment before sending."""
        return self.voided() if self.kind is Kind.GRANTED and not self.seconds_left() else self

    def voided(self) -> Self:
        kind = Kind.EXPIRED if self.kind is Kind.GRANTED else self.kind
        return replace(self, kind=kind, grant=None)

    def facts(self) -> dict[str, Any]:
        """Everything but its kind and its grant, as JSON has it."""
        facts: dict[str, Any] = msgspec.to_builtins(self)
        del facts["kind"], facts["grant"]
        return facts
