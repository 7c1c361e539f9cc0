"""What a gallery reports about itself."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from veilface.core.policy import Policy


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    id: str
    templates: int
    keyed: bool  # Whether they pass only with their personal key.
    allow: tuple[str, ...]
    enrolled: datetime


@dataclass(frozen=True, slots=True)
class PeoplePage:
    people: list[Person]
    total: int  # On all pages.


@dataclass(frozen=True, slots=True)
class Skipped:
    """A file, or a row of one, that was left out."""

    photo: str
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Enrolment:
    name: str
    new: bool  # Whether nobody had this name before.
    photos: int  # How many went into the template.
    skipped: tuple[Skipped, ...] = ()


@dataclass(frozen=True, slots=True)
class AuditEntry:
    number: int
    time: datetime | None  # None only in an entry that was tampered with.
    event: str
    outcome: str
    person_id: str | None
    person: str | None  # The name, until that person is forgotten.
    resource: str | None
    edge: str


@dataclass(frozen=True, slots=True)
class AuditQuery:
    name: str | None
    event: str | None
    outcome: str | None
    resource: str | None
    since: datetime | None
    until: datetime | None
    before: int | None  # An entry's number.
    limit: int | None


@dataclass(frozen=True, slots=True)
class StoreHealth:
    name: str
    problem: str | None


@dataclass(frozen=True, slots=True)
class Status:
    gallery: Path
    keys: Path
    format: int
    method: str
    profile: str | None
    summary: str
    model: str | None
    model_licence: str | None
    dimensions: int
    people: int
    templates: int
    policy: Policy
    stores: tuple[StoreHealth, ...]
    lacking: str | None  # What must still be enrolled before anything can be decided.
