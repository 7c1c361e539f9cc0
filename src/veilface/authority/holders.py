"""What the authority needs of whoever keeps the templates: nodes, or one sealed vault."""

from typing import Any, Protocol

from veilface.core.records import StoreHealth
from veilface.core.tickets import Change, Slots, Ticket


class Holders(Protocol):
    """`offer` is the kind of `Offer` that these holders take."""

    def match(self, ticket: Ticket, offer: Any) -> Slots:
        """The ticket's candidates that reach the policy's threshold."""

    def stage(self, change: Change, offer: Any) -> None:
        """Store the change's new templates, which count once the authority commits it."""

    def settle(self, *, scrub: bool) -> None:
        """Drop what the authority has erased or never committed; `scrub` leaves no trace of it."""

    def health(self, templates: int | None) -> tuple[StoreHealth, ...]:
        """Given how many templates there should be, it also opens every one."""

    def lacking(self) -> str | None:
        """What must still be enrolled before anything can be decided."""
