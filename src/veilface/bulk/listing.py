"""Who is in a folder of people, or a CSV file, and which photos are theirs."""

from dataclasses import dataclass, field
from pathlib import Path

from veilface.core.records import Skipped


@dataclass(slots=True)
class Listed:
    photos: list[Path] = field(default_factory=list)
    allow: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Listing:
    people: dict[str, Listed] = field(default_factory=dict)  # By cleaned name.
    skipped: list[Skipped] = field(default_factory=list)

    def person(self, name: str) -> Listed:
        return self.people.setdefault(name, Listed())

    def skip(self, what: object, why: object) -> None:
        self.skipped.append(Skipped(str(what), "invalid", str(why)))
