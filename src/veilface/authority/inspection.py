"""Reading the audit trail, and checking that nobody has changed it."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from veilface.authority.anchor import START, Link
from veilface.authority.ledger import Ledger
from veilface.authority.schema import audit, people
from veilface.core.errors import TamperedAuditError
from veilface.core.records import AuditEntry, AuditQuery

_PAGE = 2000
_PROBLEMS_SHOWN = 5
_Row = Sequence[Any]  # The audit table's columns, then the person's name and its voucher.
_Turn = AbstractContextManager[object]
_NAMED = sa.select(audit, people.c.name, people.c.voucher).select_from(
    audit.outerjoin(people, audit.c.person == people.c.id)
)


class Inspection(NamedTuple):
    entries: list[AuditEntry]
    problems: str

    def trusted(self) -> list[AuditEntry]:
        if self.problems:
            told = f"the audit trail was tampered with: {self.problems}"
            raise TamperedAuditError(told, self.entries)
        return self.entries


def inspect(ledger: Ledger, last: int | None, turn: _Turn) -> Inspection:
    """Check every entry; return the `last` ones. `turn` is taken by the page: attempts go on."""
    with turn, ledger.database.turn:
        anchored = ledger.trail.anchor.read()
    kept: deque[_Row] = deque(maxlen=last or 0)
    entries: list[AuditEntry] = []
    problems: list[str] = []
    link = START
    for row in _rows(ledger, turn):
        number, previous, mac = row[0], row[7], row[8]
        if forgery := _forgery(ledger, row):
            problems.append(forgery)
        elif number != link.number + 1:
            problems.append(_missing(link.number + 1, number - 1))
        elif previous != link.mac or (number == anchored.number and mac != anchored.mac):
            problems.append(f"the chain is broken at entry {number}")
        link = Link(number, mac)
        if last is None:
            entries.append(_entry(row))
        kept.append(row)
    if link.number < anchored.number:
        problems.append(_missing(link.number + 1, anchored.number))
    return _inspection(entries or [*map(_entry, kept)], problems)


def find(ledger: Ledger, query: AuditQuery) -> list[AuditEntry]:
    """Newest first. Each entry is checked, but a gap between entries shows only in `inspect`."""
    equal = {"event": query.event, "outcome": query.outcome, "resource": query.resource}
    wanted = [audit.c[column] == value for column, value in equal.items() if value is not None]
    if query.name is not None:
        wanted.append(people.c.lookup == ledger.lookup(query.name))
    if query.since:
        wanted.append(audit.c.time >= int(query.since.timestamp() * 1000))
    if query.until:
        wanted.append(audit.c.time < int(query.until.timestamp() * 1000))
    if query.before is not None:
        wanted.append(audit.c.number < query.before)
    newest = _NAMED.where(*wanted).order_by(audit.c.number.desc()).limit(query.limit)
    with ledger.database.transaction() as connection:
        rows = connection.execute(newest).all()
    problems = [told for row in rows if (told := _forgery(ledger, row))]
    return _inspection([*map(_entry, rows)], problems).trusted()


def _forgery(ledger: Ledger, row: _Row) -> str | None:
    if row[8] != ledger.trail.mac(row[:8]):
        return f"entry {row[0]} was altered"
    if row[4] and not (isinstance(row[9], bytes) and row[10] == ledger.vouch(row[4], row[9])):
        return f"the name in entry {row[0]} was altered"
    return None


def _inspection(entries: list[AuditEntry], problems: list[str]) -> Inspection:
    more = len(problems) - _PROBLEMS_SHOWN
    told = "; ".join(problems[:_PROBLEMS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
    return Inspection(entries, told)


def _rows(ledger: Ledger, turn: _Turn) -> Iterator[_Row]:
    page = first = _NAMED.order_by(audit.c.number).limit(_PAGE)
    while True:
        with turn, ledger.database.transaction() as connection:
            rows = connection.execute(page).all()
        if not rows:
            return
        yield from rows
        page = first.where(audit.c.number > rows[-1].number)


def _missing(first: int, last: int) -> str:
    which = f"entry {first} is" if first == last else f"entries {first} to {last} are"
    return f"{which} missing (removed, or lost in a power cut)"


def _entry(row: _Row) -> AuditEntry:
    number, milliseconds, event, outcome, person, resource, edge, _, _, stored, _ = row
    name = stored.strip(b"\0").decode(errors="replace") if isinstance(stored, bytes) else None
    try:
        moment = datetime.fromtimestamp(milliseconds / 1000, UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        moment = None
    texts = (event, outcome, person, name or None, resource, edge)
    return AuditEntry(number, moment, *map(_shared, texts))


@lru_cache(4096, typed=True)
def _shared(text: Any) -> Any:
    """One copy of each text, rather than one for each of a million entries."""
    return text
