"""What the authority tells the nodes.

Every template has a slot, which is its column on each node, and a random record id.
A slot is used again after an erasure; a record id never is.
"""

import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError
from veilface.core.policy import Purpose

ID_BYTES = 16
MAX_SLOTS = 1 << 26
# A table of templates, as it is stored and sent.
PLACES = np.dtype([("slot", "<i8"), ("record", f"V{ID_BYTES}")])
_ROW = np.dtype((np.void, PLACES.itemsize))

Slots = NDArray[np.int64]
Places = NDArray[np.void]
NO_PLACES: Places = np.empty(0, PLACES)


def random_id() -> bytes:
    return secrets.token_bytes(ID_BYTES)


class PlaceSet:
    def __init__(self, places: Places) -> None:
        self._rows = set(places.view(_ROW).tolist())

    def has(self, places: Places) -> NDArray[np.bool_]:
        return np.array([row in self._rows for row in places.view(_ROW).tolist()], np.bool_)


def without(places: Places, others: Places) -> Places:
    return places[~PlaceSet(others).has(places)] if len(places) and len(others) else places


class Version(NamedTuple):
    """A state of the gallery. The random id tells two histories of equal length apart."""

    number: int
    id: bytes

    def encode(self) -> bytes:
        return self.number.to_bytes(8, "little") + self.id

    @classmethod
    def decode(cls, data: bytes) -> "Version":
        return cls(int.from_bytes(data[:8], "little"), data[8:])


EMPTY_GALLERY = Version(0, bytes(ID_BYTES))


@dataclass(frozen=True, slots=True, eq=False)
class Change:
    """A stretch of the gallery's history, which each node applies whole."""

    before: Version
    after: Version
    added: Places
    erased: Places


@dataclass(frozen=True, slots=True, eq=False)
class Ticket:
    """Leave to run one comparison."""

    purpose: Purpose
    version: Version
    candidates: Slots | None  # Ascending. None stands for every template.
    attempt: bytes = field(default_factory=random_id)

    def slots(self, compared: int, hits: NDArray[np.intp]) -> Slots:
        """The slots of these positions among the `compared` that the nodes answered about."""
        if self.candidates is None:
            return hits
        if compared != len(self.candidates):
            raise ProtocolError("the nodes answered about other candidates")
        return self.candidates[hits]
