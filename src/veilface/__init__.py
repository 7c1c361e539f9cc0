"""Face authentication in which no single server can read an enrolled face."""

from typing import TYPE_CHECKING

from veilface.core.decision import Decision, Reason
from veilface.core.errors import (
    AlreadyEnrolledError,
    DifferentPeopleError,
    DuplicateFaceError,
    EnrolmentRefusedError,
    GalleryExistsError,
    GalleryNotFoundError,
    InvalidInputError,
    ModelError,
    NoFaceError,
    PhotoError,
    PoorQualityError,
    ProtocolError,
    SeveralFacesError,
    StorageError,
    TamperedAuditError,
    UnavailableError,
    UnknownPersonError,
    UnreadablePhotoError,
    VeilfaceError,
)

if TYPE_CHECKING:
    from veilface.gallery import Gallery

__all__ = [
    "AlreadyEnrolledError",
    "Decision",
    "DifferentPeopleError",
    "DuplicateFaceError",
    "EnrolmentRefusedError",
    "Gallery",
    "GalleryExistsError",
    "GalleryNotFoundError",
    "InvalidInputError",
    "ModelError",
    "NoFaceError",
    "PhotoError",
    "PoorQualityError",
    "ProtocolError",
    "Reason",
    "SeveralFacesError",
    "StorageError",
    "TamperedAuditError",
    "UnavailableError",
    "UnknownPersonError",
    "UnreadablePhotoError",
    "VeilfaceError",
]


def __getattr__(name: str) -> object:
    """Load NumPy and the database library only when `Gallery` is asked for."""
    if name == "Gallery":
        from veilface.gallery import Gallery

        return Gallery
    raise AttributeError(f"module 'veilface' has no attribute {name!r}")
