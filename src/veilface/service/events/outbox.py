"""The destinations, and the events that wait for each. All of it is sealed.

Any process may deliver any event. It takes a lease, so an event whose process dies is sent again.
"""

import secrets
import time
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec.structs import replace

from veilface.core.errors import InvalidInputError
from veilface.service.events.destination import TIMEOUT
from veilface.service.events.event import Event
from veilface.service.events.mqtt import Broker
from veilface.service.events.webhook import Webhook

if TYPE_CHECKING:
    from veilface.gallery import Gallery

MAX_DESTINATIONS = 16
MAX_WAITING = 10_000  # For each destination. The oldest go first.
KEEP_SECONDS = 24 * 3600
MAX_PAUSE = 60
LEASE = 5 * TIMEOUT

_schema = sa.MetaData()
_destinations = sa.Table(
    "destinations",
    _schema,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Column("posted", sa.Integer, nullable=False, default=0),
    sa.Column("problem", sa.String),
)
_waiting = sa.Table(
    "waiting",
    _schema,
    sa.Column("destination", sa.String, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("made", sa.Float, nullable=False, index=True),
    sa.Column("due", sa.Float, nullable=False, index=True),
    sa.Column("tries", sa.Integer, nullable=False, default=0),
    sa.Column("event", sa.LargeBinary, nullable=False),
    sa.Column("whose", sa.LargeBinary, index=True),
    sa.Column("expires", sa.Integer, index=True),  # These two are cleared at that time.
    sa.Column("grant", sa.LargeBinary),
)
# Apart from the events, so that `forget` takes a name out of all of them.
_names = sa.Table(
    "names",
    _schema,
    sa.Column("about", sa.LargeBinary, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
)


class Listed(NamedTuple):
    id: str
    destination: Webhook | Broker
    waiting: int
    problem: str | None  # With the latest delivery.


class Parcel(NamedTuple):
    destination_id: str
    number: int
    tries: int
    destination: Webhook | Broker
    event: Event


class Outbox:
    def __init__(self, gallery: "Gallery") -> None:
        self._gallery = gallery
        self._store = gallery.companion("events", _schema)
        self._transaction = self._store.database.transaction

    def add(self, destination: Webhook | Broker) -> str:
        """Return its id. Running processes take it up with their next event."""
        id_ = secrets.token_hex(4)
        with self._transaction(durable=True) as connection:
            present = [self._destination(row) for row in connection.execute(_destinations.select())]
            if len(present) >= MAX_DESTINATIONS:
                raise InvalidInputError(f"events may go to {MAX_DESTINATIONS} places at most")
            if any(other.url == destination.url for other in present):
                raise InvalidInputError("events go there already; remove it first to change it")
            sealed = self._seal(msgspec.json.encode(destination), id_)
            connection.execute(_destinations.insert(), {"id": id_, "sealed": sealed})
        self._gallery.note("events", "added")
        return id_

    def remove(self, id_: str) -> None:
        """Whatever waits for it goes too."""
        with self._transaction(durable=True) as connection:
            if id_ not in connection.scalars(sa.select(_destinations.c.id)).all():
                raise InvalidInputError(f"no destination is {id_!r}; see `veilface events list`")
            connection.execute(_destinations.delete().where(_destinations.c.id == id_))
            connection.execute(_waiting.delete().where(_waiting.c.destination == id_))
        self._gallery.note("events", "removed")

    def destinations(self) -> list[Listed]:
        waiting = sa.select(sa.func.count()).where(_waiting.c.destination == _destinations.c.id)
        query = sa.select(_destinations, waiting.scalar_subquery().label("waiting"))
        with self._transaction() as connection:
            rows = connection.execute(query).all()
        return [Listed(row.id, self._destination(row), row.waiting, row.problem) for row in rows]

    def post(self, event: Event) -> bool:
        """Queue it for every destination, and return whether there is any."""
        now = time.time()
        with self._transaction() as connection:
            rows = connection.execute(_destinations.select()).all()
            whose = event.person and self._store.about(event.person)
            if rows and event.person:
                name = {"about": whose, "sealed": self._seal(event.person.encode(), "name")}
                connection.execute(_names.insert().prefix_with("OR IGNORE"), name)
            bare = msgspec.json.encode(replace(event, grant=None, person=None))
            for row in rows:
                grant = event.resource in self._destination(row).grants_for and event.grant
                parcel = {
                    "destination": row.id,
                    "number": row.posted,
                    "made": now,
                    "due": now,
                    "event": self._seal(bare, row.id),
                    "whose": whose,
                    "expires": event.expires,
                    "grant": self._seal(grant.encode(), row.id) if grant else None,
                }
                connection.execute(_waiting.insert(), parcel)
                connection.execute(_waiting.delete().where(_at(row.id, row.posted - MAX_WAITING)))
            if rows:
                connection.execute(_destinations.update().values(posted=_destinations.c.posted + 1))
        return bool(rows)

    def due(self) -> list[str]:
        """Drop what is out of date, and return the destinations that have something to send."""
        now = time.time()
        with self._transaction() as connection:
            connection.execute(_waiting.delete().where(_waiting.c.made < now - KEEP_SECONDS))
            connection.execute(
                _names.delete().where(~sa.exists().where(_waiting.c.whose == _names.c.about))
            )
            expired = _waiting.update().where(_waiting.c.expires <= now)
            connection.execute(expired.values(expires=None, grant=None))
            due = sa.select(_waiting.c.destination).where(_waiting.c.due <= now)
            return list(connection.scalars(due.distinct()))

    def take(self, id_: str) -> Parcel | None:
        """Lease the oldest event that is due; but somebody may be waiting at a door for a grant."""
        now = time.time()
        query = (
            sa.select(_waiting, _destinations.c.id, _destinations.c.sealed)
            .join(_destinations, _destinations.c.id == _waiting.c.destination)
            .where(_destinations.c.id == id_, _waiting.c.due <= now)
            .order_by(_waiting.c.expires.is_(None), _waiting.c.number)
        )
        with self._transaction() as connection:
            if (row := connection.execute(query.limit(1)).first()) is None:
                return None
            connection.execute(_waiting.update().where(_at(id_, row.number)), {"due": now + LEASE})
            name = connection.scalar(sa.select(_names.c.sealed).where(_names.c.about == row.whose))
        event = msgspec.json.decode(self._unseal(row.event, id_), type=Event)
        if name:
            event = replace(event, person=self._unseal(name, "name").decode())
        if row.grant:
            event = replace(event, grant=self._unseal(row.grant, id_).decode())
        return Parcel(id_, row.number, row.tries, self._destination(row), self._still_so(event))

    def settle(self, parcel: Parcel, problem: str | None) -> bool:
        """Drop it, or after a `problem` queue it again. Return whether that is news."""
        this = _at(parcel.destination_id, parcel.number)
        pause = 1 if parcel.event.seconds_left() else min(2 ** min(parcel.tries, 16), MAX_PAUSE)
        again = _waiting.update().values(due=time.time() + pause, tries=parcel.tries + 1)
        changed = _destinations.update().where(
            _destinations.c.id == parcel.destination_id,
            _destinations.c.problem.is_distinct_from(problem),
        )
        with self._transaction() as connection:
            connection.execute((again if problem else _waiting.delete()).where(this))
            return bool(connection.execute(changed.values(problem=problem)).rowcount)

    def _still_so(self, event: Event) -> Event:
        """Its person may have been erased or denied while it waited."""
        if event.person_id is None:
            return event
        person = self._gallery.person(event.person) if event.person else None
        if person is None or person.id != event.person_id:
            return replace(event.voided(), person=None)
        return event if event.resource in (None, *person.allow) else event.voided()

    def _destination(self, row: sa.Row[*tuple[object, ...]]) -> Webhook | Broker:
        return _DESTINATION.decode(self._unseal(row.sealed, row.id))

    def _seal(self, data: bytes, id_: str) -> bytes:
        return self._store.key.seal(data, id_.encode())

    def _unseal(self, sealed: bytes, id_: str) -> bytes:
        return self._store.key.unseal(sealed, id_.encode(), "the stored events")


_DESTINATION: msgspec.json.Decoder[Webhook | Broker] = msgspec.json.Decoder(Webhook | Broker)


def _at(destination: str, number: int) -> sa.ColumnElement[bool]:
    return (_waiting.c.destination == destination) & (_waiting.c.number == number)
