"""Every error becomes a status, a `reason` for programs and a `message` for people."""

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from veilface.core import errors
from veilface.service.grants import GrantRefusedError
from veilface.service.signin import SpentChallengeError

log = logging.getLogger("veilface.service")

_KINDS: dict[type[Exception], tuple[int, str]] = {
    errors.ForbiddenError: (403, "forbidden"),
    errors.UnknownPersonError: (404, "unknown_person"),
    SpentChallengeError: (409, "spent"),
    GrantRefusedError: (403, "grant_refused"),
    errors.InvalidInputError: (422, "invalid"),
    errors.AlreadyEnrolledError: (409, "already_enrolled"),
    errors.DifferentPeopleError: (409, "different_people"),
    errors.DuplicateFaceError: (409, "duplicate_face"),
    errors.EnrolmentRefusedError: (409, "refused"),
    errors.TamperedAuditError: (409, "tampered"),
    errors.NotReadyError: (503, "unavailable"),
}
_FLAG = re.compile(r"(?<= )--(add|replace|twin|new-look)\b")
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


@dataclass(frozen=True, slots=True)
class Problem:
    reason: str
    message: str


class RequestError(HTTPException):
    def __init__(
        self, status: int, reason: str, message: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, message, headers or _HEADERS.get(status))
        self.reason = reason


HANDLED = (errors.VeilfaceError, HTTPException, RequestValidationError, ValidationError)


def explain(error: Exception) -> RequestError:
    if isinstance(error, RequestError):
        return error
    if isinstance(error, HTTPException):
        reason = HTTPStatus(error.status_code).name.lower()
        return RequestError(error.status_code, reason, error.detail, error.headers)
    if isinstance(error, RequestValidationError | ValidationError):
        return RequestError(422, "invalid", _faults(error.errors()))
    if isinstance(error, errors.PhotoError):
        return RequestError(422, error.reason, str(error))
    for kind, (status, reason) in _KINDS.items():
        if isinstance(error, kind):
            message = _FLAG.sub(lambda flag: f"{flag[1].replace('-', '_')}=true", str(error))
            return RequestError(status, reason, message)
    log.error("%s", error)  # It may name files and hosts, which are the operator's business.
    return RequestError(503, "unavailable", "the gallery cannot answer; the service's log says why")


def _faults(found: Sequence[Any]) -> str:
    """Where and what. Never the value, which may be a photo or a key."""
    if isinstance(found[0].get("input"), bytes):
        return "send a JSON object, with the header `Content-Type: application/json`"
    said = (f"{'.'.join(map(str, fault['loc']))[:80]}: {fault['msg']}" for fault in found[:5])
    return "; ".join(said).encode(errors="replace").decode()
