"""Face authentication in which no single server can read an enrolled face."""

from importlib import import_module
from typing import TYPE_CHECKING

from veilface.core.decision import Decision, Reason
from veilface.core.errors import (
    AlreadyEnrolledError,
    DifferentPeopleError,
    DuplicateFaceError,
    EnrolmentRefusedError,
    ForbiddenError,
    GalleryExistsError,
    GalleryNotFoundError,
    InvalidInputError,
    ModelError,
    NoFaceError,
    NotReadyError,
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
    from veilface.core.keys import Key
    from veilface.edge.keyfiles import load_key, save_key
    from veilface.gallery import Gallery
    from veilface.recognizers.cipher_lda.cipher import Cipher

__all__ = [
    "AlreadyEnrolledError",
    "Cipher",
    "Decision",
    "DifferentPeopleError",
    "DuplicateFaceError",
    "EnrolmentRefusedError",
    "ForbiddenError",
    "Gallery",
    "GalleryExistsError",
    "GalleryNotFoundError",
    "InvalidInputError",
    "Key",
    "ModelError",
    "NoFaceError",
    "NotReadyError",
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
    "load_key",
    "save_key",
]

# Loaded when first asked for, so that importing the package does no work.
_LAZY = {
    "Cipher": "recognizers.cipher_lda.cipher",
    "Gallery": "gallery",
    "Key": "core.keys",
    "load_key": "edge.keyfiles",
    "save_key": "edge.keyfiles",
}


def __getattr__(name: str) -> object:
    if name in _LAZY:
        return getattr(import_module(f"veilface.{_LAZY[name]}"), name)
    raise AttributeError(f"module 'veilface' has no attribute {name!r}")
