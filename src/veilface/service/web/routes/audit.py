"""The audit trail: searching it, exporting it and checking it."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from datetime import datetime
from operator import attrgetter
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime, Field

from veilface.core.records import AuditEntry
from veilface.gallery import Gallery
from veilface.service.web.access import Admin
from veilface.service.web.uploads import Options

router = APIRouter(prefix="/v1", tags=["Audit"])
_PAGE = 1000
_FORMULA = re.compile("(?:^|(?<=;))(?= *[=+\\-@\uff1d\uff0b\uff0d\uff20])")  # `;` may end a cell.
_COLUMNS = attrgetter(*(field.name for field in fields(AuditEntry)))


class Filters(Options):
    name: str | None = None
    event: str | None = None
    outcome: str | None = None
    resource: str | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None


class Paged(Filters):
    before: int | None = Field(None, ge=0, description="Only entries with lower numbers.")
    limit: int = Field(100, ge=1, le=_PAGE)


@dataclass(frozen=True, slots=True)
class Intact:
    entries: int


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


@router.get("/audit")
def find_audit(caller: Admin, filters: Annotated[Paged, Query()]) -> list[AuditEntry]:
    """Entries that fit, newest first."""
    return caller.gallery.find_audit(**filters.model_dump())


@router.get("/audit.csv", response_class=CsvResponse, status_code=200)
def export_audit(caller: Admin, filters: Annotated[Filters, Query()]) -> CsvResponse:
    """Every entry that fits, for a spreadsheet."""
    first = caller.gallery.find_audit(**filters.model_dump(), limit=_PAGE)  # Errors come early.
    headers = {"Content-Disposition": 'attachment; filename="audit.csv"'}
    return CsvResponse(_csv_pages(caller.gallery, filters, first), headers=headers)


@router.post("/audit/check")
def check_audit(caller: Admin) -> Intact:
    """Check the whole chain. If it was changed, the answer is 409."""
    return Intact(sum(entry.number for entry in caller.gallery.audit(last=1)))


def _csv_pages(gallery: Gallery, filters: Filters, page: list[AuditEntry]) -> Iterator[str]:
    yield "\ufeff" + ",".join(field.name for field in fields(AuditEntry)) + "\r\n"
    while page:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows(map(cell, _COLUMNS(e)) for e in page)
        yield text.getvalue()
        page = gallery.find_audit(**filters.model_dump(), before=page[-1].number, limit=_PAGE)


def cell(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    text = value.isoformat() if isinstance(value, datetime) else "" if value is None else str(value)
    return _FORMULA.sub("'", text)
