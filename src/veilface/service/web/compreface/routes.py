"""CompreFace's paths and parameters."""

import math
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.security import APIKeyHeader
from pydantic import ConfigDict, Field

from veilface.core.errors import InvalidInputError
from veilface.service.web.access import TheService
from veilface.service.web.compreface.client import Client
from veilface.service.web.compreface.replies import Detected, Example, Examples, Recognised
from veilface.service.web.problems import RequestError
from veilface.service.web.store.keys import Role
from veilface.service.web.uploads import Options, described, uploaded

router = APIRouter(prefix="/api/v1", tags=["CompreFace"])
_header = APIKeyHeader(name="x-api-key", auto_error=False, scheme_name="compreface")
_EVERYBODY = "deleting every subject at once is refused; name one"


class Lenient(Options):
    """Clients also send `prediction_count`, `face_plugins` and `status`, which change nothing."""

    model_config = ConfigDict(extra="ignore")


class Looking(Lenient):
    limit: int = Field(0, ge=0, description="The most faces; 0 for all.")
    det_prob_threshold: float = Field(0.8, ge=0, le=1, description="The detector's confidence.")


class Naming(Lenient):
    subject: str


def _client(service: TheService, secret: Annotated[str | None, Depends(_header)]) -> Client:
    if secret is None:
        raise RequestError(400, "missing_key", "Missing header: x-api-key")
    key = service.keys.find(secret)
    if key is None or key.role is not Role.COMPREFACE:
        raise RequestError(404, "unknown_key", "no key with the role compreface has this secret")
    return Client(service, key.name)


TheClient = Annotated[Client, Depends(_client)]


@router.post("/recognition/recognize", openapi_extra=described(Looking, key=False))
async def recognize(
    request: Request, client: TheClient, service: TheService
) -> dict[str, list[Recognised]]:
    """Name every face, largest first. The similarity is 1 or 0."""
    async with uploaded(request, service.workload, client.station, Looking) as upload:
        asked = upload.photo, upload.options.limit, upload.options.det_prob_threshold
        return {"result": await service.workload.run(client.recognise, *asked)}


@router.post("/detection/detect", openapi_extra=described(Looking, key=False))
async def detect(
    request: Request, client: TheClient, service: TheService
) -> dict[str, list[Detected]]:
    """Find every face, largest first."""
    async with uploaded(request, service.workload, client.station, Looking) as upload:
        asked = upload.photo, upload.options.limit, upload.options.det_prob_threshold
        return {"result": list(map(Detected, await service.workload.run(client.detect, *asked)))}


@router.post("/recognition/faces", status_code=201, openapi_extra=described(Naming, key=False))
async def add_face(request: Request, client: TheClient, service: TheService) -> Example:
    """Add a photo to a subject, who is made if need be."""
    async with uploaded(request, service.workload, client.station, Naming) as upload:
        return await service.workload.run(client.add_example, upload.options.subject, upload.photo)


@router.get("/recognition/faces")
def list_faces(
    client: TheClient,
    page: Annotated[int, Query(ge=0)] = 0,
    size: Annotated[int, Query(ge=1, le=100_000)] = 20,
    subject: str | None = None,
) -> Examples:
    """One entry for each photo that this key has added."""
    found = client.examples(subject)
    faces = found[page * size : (page + 1) * size]
    return Examples(faces, page, size, math.ceil(len(found) / size), len(found))


@router.delete("/recognition/faces")
def delete_faces(client: TheClient, subject: str = "") -> dict[str, int]:
    """Erase a subject's faces."""
    if not subject:
        raise InvalidInputError(_EVERYBODY)
    return {"deleted": client.delete_examples(subject)}


@router.get("/recognition/subjects")
@router.get("/recognition/subjects/", include_in_schema=False)
def list_subjects(client: TheClient) -> dict[str, list[str]]:
    """The subjects that this key has made."""
    return {"subjects": client.subjects()}


@router.post("/recognition/subjects", status_code=201)
@router.post("/recognition/subjects/", status_code=201, include_in_schema=False)
def add_subject(client: TheClient, asked: Naming) -> dict[str, str]:
    """Make a subject without a face."""
    return {"subject": client.add_subject(asked.subject)}


@router.delete("/recognition/subjects", include_in_schema=False)
@router.delete("/recognition/subjects/", include_in_schema=False)
def delete_every_subject(_: TheClient) -> None:
    raise InvalidInputError(_EVERYBODY)


@router.delete("/recognition/subjects/{subject:path}")
def delete_subject(client: TheClient, subject: str) -> dict[str, str]:
    """Erase a subject."""
    return {"subject": client.delete_subject(subject)}
