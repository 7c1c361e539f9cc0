"""Reading the audit trail, and checking that nobody has changed it."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from veilface.authority.anchor import START, Link
from veilface.authority.ledger import Ledger
from veilface.authority.schema import audit, people
from veilface.core.errors import TamperedAuditError
from veilface.core.records import AuditEntry

_PAGE = 2000
_PROBLEMS_SHOWN = 5
_Row = Sequence[Any]  # The audit table's columns, then the person's name and its voucher.
_Turn = AbstractContextManager[None]


def read_audit(ledger: Ledger, last: int | None, turn: _Turn) -> list[AuditEntry]:
    """Check every entry; return the `last` ones. `turn` is taken by the page: attempts go on."""
    with turn:
        anchored = ledger.trail.anchor.read()
    kept: deque[_Row] = deque(maxlen=last)
    problems: list[str] = []
    link = START
    for row in _rows(ledger, turn):
        number, previous, mac = row[0], row[7], row[8]
        if mac != ledger.trail.mac(row[:8]):
            problems.append(f"entry {number} was altered")
        elif number != link.number + 1:
            problems.append(_missing(link.number + 1, number - 1))
        elif previous != link.mac or (number == anchored.number and mac != anchored.mac):
            problems.append(f"the chain is broken at entry {number}")
        elif row[4] and not (isinstance(row[9], bytes) and row[10] == ledger.vouch(row[4], row[9])):
            problems.append(f"the name in entry {number} was altered")
        link = Link(number, mac)
        kept.append(row)
    if link.number < anchored.number:
        problems.append(_missing(link.number + 1, anchored.number))

    entries = [_entry(row) for row in kept]
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        told = "; ".join(problems[:_PROBLEMS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
        raise TamperedAuditError(f"the audit trail was tampered with: {told}", entries)
    return entries


def _rows(ledger: Ledger, turn: _Turn) -> Iterator[_Row]:
    named = audit.outerjoin(people, audit.c.person == people.c.id)
    first = sa.select(audit, people.c.name, people.c.voucher).select_from(named)
    page = first = first.order_by(audit.c.number).limit(_PAGE)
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
    return AuditEntry(number, moment, event, outcome, person, name or None, resource, edge)
