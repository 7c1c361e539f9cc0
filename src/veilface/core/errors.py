"""One family of errors. Each says what went wrong and what to do, and carries no face data."""

from collections.abc import Iterable, Sequence
from typing import Self

from veilface.core.decision import Reason
from veilface.core.records import AuditEntry


class VeilfaceError(Exception):
    """Nothing was decided, or nothing was done."""

    reason = Reason.UNAVAILABLE
    node: int | None = None  # The node of a cluster that is to blame, if one is.


class InvalidInputError(VeilfaceError, ValueError):
    """A name, vector, file or option cannot be used as given."""


class UnknownPersonError(InvalidInputError):
    """Nobody is enrolled under this name."""


class GalleryNotFoundError(VeilfaceError):
    """The folder holds no gallery."""


class GalleryExistsError(VeilfaceError):
    """The folder already holds a gallery."""


class PhotoError(VeilfaceError):
    """The photo gives no usable face. This never counts as a failed attempt."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem
        self.photo: str | None = None  # The file's name, if it has one.

    def __str__(self) -> str:
        return f"{self.photo}: {self.problem}" if self.photo else self.problem


class UnreadablePhotoError(PhotoError):
    """The photo is missing, damaged, too large, or not a picture."""

    reason = Reason.UNREADABLE


class NoFaceError(PhotoError):
    """The picture shows no face."""

    reason = Reason.NO_FACE


class SeveralFacesError(PhotoError):
    """No face clearly dominates the picture."""

    reason = Reason.SEVERAL_FACES


class PoorQualityError(PhotoError):
    """The face is too small, blurred, badly lit or turned away."""

    reason = Reason.POOR_QUALITY


class EnrolmentRefusedError(VeilfaceError):
    """The enrolment would let one person pass as another, or replace somebody by accident."""


class AlreadyEnrolledError(EnrolmentRefusedError):
    """The name is taken."""


class DifferentPeopleError(EnrolmentRefusedError):
    """The photos do not all show the same person."""


class DuplicateFaceError(EnrolmentRefusedError):
    """The face is enrolled under another name."""

    @classmethod
    def of(cls, names: Iterable[str]) -> Self:
        return cls(
            f"this face is already enrolled as {' and '.join(sorted(names)[:3])}; "
            "if they really are different people, use --twin"
        )


class UnavailableError(VeilfaceError):
    """A part of the system cannot do its job, so nobody is accepted."""


class NotReadyError(UnavailableError):
    """The method must learn from more people or photos than it has."""


class ModelError(UnavailableError):
    """A model file is missing, damaged, or not the gallery's."""


class StorageError(UnavailableError):
    """A database, key or backup cannot be read or written."""


class ProtocolError(UnavailableError):
    """The nodes disagreed, or rejected what they were sent."""


class OvertakenError(ProtocolError):
    """The gallery changed during the operation, which can simply be tried again."""


class UnreachableError(UnavailableError):
    """A party of the cluster is down, stalled or cut off."""

    asked = True  # Whether it may have received the call, and carried it out.


class RateLimitedError(UnavailableError):
    """A node has answered this edge as often as the policy allows, for now."""


class ForbiddenError(VeilfaceError):
    """The cluster file does not give this party the right to ask that."""


class TamperedAuditError(VeilfaceError):
    """The audit trail was changed. `entries` holds what is left, which cannot be trusted."""

    def __init__(self, message: str, entries: Sequence[AuditEntry] = ()) -> None:
        super().__init__(message)
        self.entries = list(entries)
