"""Photos and their options, from multipart, JSON, raw bytes or base64. All stay in memory."""

import base64
import io
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_origin

import msgspec
from fastapi import Request
from pydantic import BaseModel, ConfigDict
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from veilface.core.errors import InvalidInputError, UnreadablePhotoError
from veilface.core.keys import Key
from veilface.edge.keyfiles import key_in
from veilface.service.web.workload import Workload

MAX_BYTES = 64_000_000
MAX_PHOTOS = 20
MAX_FIELDS = 200
_MAX_TEXT = 8192
_PHOTO_FIELDS = ("photo", "photos", "file")
_DATA_URL = re.compile(rb"\s*data:[^,]{0,200};base64,", re.IGNORECASE)
_LOOKS_LIKE_BASE64 = re.compile(rb"[\w+/=\s-]*")
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
_Plain = str | bool | int | float | None
_JSON = msgspec.json.Decoder(dict[str, _Plain | list[str]])


class Options(BaseModel):
    """A misspelt `resource` must not pass as none, so an unknown option is refused."""

    model_config = ConfigDict(extra="forbid")


Chosen = TypeVar("Chosen", bound=Options)


class Picture(io.BytesIO):
    """With a name for messages, which is never used as a path."""

    def __init__(self, data: bytes, name: str | None) -> None:
        super().__init__(data)
        self.name = name and name[:200]


@dataclass(frozen=True, slots=True, repr=False)
class Upload(Generic[Chosen]):
    options: Chosen
    photos: list[Picture]
    presented: bytes | None

    @property
    def photo(self) -> Picture:
        if len(self.photos) > 1:
            raise InvalidInputError(f"send one photo, not {len(self.photos)}")
        return self.photos[0]

    def key(self) -> Key | None:
        """It may have to find a QR code, so call it off the event loop."""
        return None if self.presented is None else key_in(self.presented)


class _InMemory(MultiPartParser):
    spool_max_size = 0  # Never roll over to a file.


@asynccontextmanager
async def uploaded(
    request: Request,
    workload: Workload,
    station: str,
    model: type[Chosen],
    max_bytes: int | None = None,
) -> AsyncIterator[Upload[Chosen]]:
    """Hold a place in the queue while the request is read and worked on."""
    with workload.place(station):
        request.state.max_body = max_bytes or MAX_BYTES
        try:
            fields = await _fields(request)
        except ClientDisconnect:
            raise InvalidInputError("the request was cut short") from None
        yield _sort_out(fields, request.query_params.multi_items(), model)


async def _fields(request: Request) -> list[tuple[str, Any]]:
    kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "multipart/form-data":
        return await _multipart(request)
    body = await request.body()
    if kind == "application/json" or body[:1] == b"{":
        return list(_json(body))
    return [("photo", Picture(_decoded(body), None))] if body else []


async def _multipart(request: Request) -> list[tuple[str, Any]]:
    limits = {"max_files": MAX_PHOTOS + 1, "max_fields": MAX_FIELDS, "max_part_size": MAX_BYTES}
    try:
        form = await _InMemory(request.headers, request.stream(), **limits).parse()
    except MultiPartException as error:
        raise InvalidInputError(f"the form cannot be read: {error.message}") from None
    fields = [
        (name, Picture(part.file.read(), part.filename) if isinstance(part, UploadFile) else part)
        for name, part in form.multi_items()
    ]
    await form.close()
    return fields


def _json(body: bytes) -> Iterator[tuple[str, Any]]:
    if body.count(b",") > 10_000:  # Before millions of tiny values are built.
        raise InvalidInputError("the JSON has too many values")
    try:
        found = _JSON.decode(body)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidInputError(f"the JSON cannot be read: {error}") from None
    for name, value in found.items():
        values = value if isinstance(value, list) and value else [value]  # [] is not "not given".
        yield from ((name, one) for one in values if one is not None)


def _sort_out(
    body: list[tuple[str, Any]], query: list[tuple[str, str]], model: type[Chosen]
) -> Upload[Chosen]:
    if len(body) + len(query) > MAX_FIELDS:
        raise InvalidInputError(f"a request may have at most {MAX_FIELDS} fields")
    photos = [_picture(value) for name, value in body if name in _PHOTO_FIELDS]
    keys = [value for name, value in body if name == "key"]
    options: dict[str, Any] = {}
    for name, value in (*query, *(f for f in body if f[0] not in (*_PHOTO_FIELDS, "key"))):
        field = model.model_fields.get(name)
        if isinstance(value, str) and len(value) > _MAX_TEXT:
            raise InvalidInputError(f"an option may have at most {_MAX_TEXT} characters")
        if field and get_origin(field.annotation) is list:
            options.setdefault(name, []).extend([] if value == [] else [value])
        elif options.setdefault(name, value) != value:
            raise InvalidInputError(f"{name[:80]} is given twice")
    chosen = model.model_validate(options)
    if not 1 <= len(photos) <= MAX_PHOTOS:
        raise InvalidInputError(
            f"send a photo as the body or in the field `photo`, and at most {MAX_PHOTOS}"
        )
    if len(keys) > 1:
        raise InvalidInputError("key is given twice")
    return Upload(chosen, photos, _bytes(keys[0]) if keys else None)


def _picture(value: object) -> Picture:
    return value if isinstance(value, Picture) else Picture(_decoded(_bytes(value)), None)


def _bytes(value: object) -> bytes:
    return value.getvalue() if isinstance(value, Picture) else str(value).encode(errors="replace")


def _decoded(data: bytes) -> bytes:
    """No picture file begins with a thousand characters of base64."""
    if prefix := _DATA_URL.match(data):
        data = data[prefix.end() :]
    elif not _LOOKS_LIKE_BASE64.fullmatch(data[:1000]) or re.match(rb"P[1-6]\s", data):
        return data
    try:
        return base64.b64decode(data.translate(_URL_SAFE) + b"==")
    except ValueError:
        raise UnreadablePhotoError("the photo's base64 is cut short") from None


def described(model: type[Options], *, several: bool = False, key: bool = True) -> dict[str, Any]:
    """OpenAPI for a route that calls `uploaded`."""
    schema = model.model_json_schema()
    parameters = [
        {
            "name": name,
            "in": "query",
            "required": name in schema.get("required", ()),
            "description": field.get("description", ""),
            "schema": field,
        }
        for name, field in schema["properties"].items()
    ]

    def body(photo: dict[str, str]) -> dict[str, Any]:
        many = {"type": "array", "items": photo, "minItems": 1, "maxItems": MAX_PHOTOS}
        fields: dict[str, Any] = {"photo": many if several else photo}
        if key:
            about = "A personal key: its text, its file, or a picture of its QR code."
            fields["key"] = {"type": "string", "description": about}
        return {"schema": {"type": "object", "required": ["photo"], "properties": fields}}

    file = {"type": "string", "format": "binary"}
    content = {
        "multipart/form-data": body(file),
        "application/json": body({"type": "string", "description": "Base64, or a data URL."}),
        "application/octet-stream": {"schema": file},
    }
    return {"parameters": parameters, "requestBody": {"required": True, "content": content}}
