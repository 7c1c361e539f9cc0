"""What an edge hands over in place of a face, and what can score it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from veilface.core.face import Floats


class Matcher(Protocol):
    """A score is at most 1, and higher for faces that are more alike."""

    def template(self, features: Floats, person: int | None = None) -> Floats:
        """One row from the rows of one enrolment. `person` is their label in `learn`, if any."""

    def scores(self, probes: Floats, templates: Floats) -> Floats:
        """A (probes, templates) matrix. Probes are rows of features."""


class Learner(Protocol):
    @property
    def learns(self) -> bool:
        """Whether `learn` uses its arguments. If so, never score a probe that it was shown."""

    def learn(self, features: Floats, people: Sequence[int]) -> Matcher:
        """The matcher for these rows of features, each labelled with a person."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Shares:
    """For nodes. Each call of `split` shares some of the vectors afresh among so many nodes."""

    split: Callable[[slice, int], Sequence[bytes]]
    count: int
    keyed: bool = False  # Turned by a personal key.


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Features:
    """For a sealed vault: a row for each photo."""

    rows: Floats
    learner: Learner
    key_id: bytes = b""  # Tells the image cipher's keys apart.
    keyed = False


@dataclass(frozen=True, slots=True)
class Receipt:
    """For a cluster's authority, in place of the shares that the edge has left with the nodes."""

    id: bytes
    quorum: tuple[int, ...]
    keyed: bool


Offer = Shares | Features | Receipt
