"""The answer to an attempt."""

from dataclasses import dataclass, field
from enum import StrEnum


class Reason(StrEnum):
    """Why an attempt ended as it did."""

    MATCH = "match"
    NO_MATCH = "no_match"
    AMBIGUOUS = "ambiguous"
    NOT_ALLOWED = "not_allowed"
    LOCKED = "locked"
    NOT_LIVE = "not_live"
    # Nothing was decided. These are the `reason` of an error, never of a Decision.
    UNREADABLE = "unreadable"
    NO_FACE = "no_face"
    SEVERAL_FACES = "several_faces"
    POOR_QUALITY = "poor_quality"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True, slots=True)
class Decision:
    """Yes or no. It is true only when accepted, and only then names a person."""

    reason: Reason
    message: str
    person: str | None = None
    person_id: str | None = field(default=None, compare=False)
    # With secure-knn: where the person is allowed, encrypted. See `Gallery.permissions`.
    permissions: bytes | None = field(default=None, compare=False, repr=False)

    @property
    def accepted(self) -> bool:
        return self.reason is Reason.MATCH

    def __bool__(self) -> bool:
        return self.accepted
