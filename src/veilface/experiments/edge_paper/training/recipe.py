"""What to train, and the record of how it went. This needs no PyTorch."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from veilface.core.errors import InvalidInputError, ModelError
from veilface.core.policy import Policy
from veilface.storage.files import explained, write_whole

NETWORKS = ("ann", "dnn", "cnn")
BATCH = 64
RECORD_FILE, CURVES_FILE = "training.json", "training.html"


def steps_for(photos: int) -> int:
    """By default each photo is shown about 128 times, up to the paper's number of steps."""
    return min(2 * photos, 240_000)


@dataclass(frozen=True, slots=True)
class Recipe:
    steps: int
    network: str = "cnn"
    distill: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.network not in NETWORKS:
            raise InvalidInputError(
                f"there is no network {self.network!r}; choose from: {', '.join(NETWORKS)}"
            )
        if self.steps < 1 or not 0 <= self.seed < 2**32:
            raise InvalidInputError("training takes at least one step, and a seed of 32 bits")

    @property
    def title(self) -> str:
        return f"{self.network.upper()}, {'distilled' if self.distill else 'softmax'}"


@dataclass(frozen=True, slots=True)
class Point:
    """Loss and accuracy are means over the batches since the point before."""

    step: int
    loss: float
    accuracy: float  # The right person, or when distilling the right face of its batch.
    held_out: float | None  # Pairs of other people judged rightly, at the best threshold.

    def line(self, steps: int) -> str:
        others = "" if self.held_out is None else f", held-out pairs {self.held_out:.1%}"
        own = f"loss {self.loss:.3f}, accuracy {self.accuracy:.1%}"
        return f"step {self.step:,} of {steps:,}: {own}{others}"


@dataclass(frozen=True, slots=True)
class Trained:
    recipe: Recipe
    source: str  # A digest of the photos' names.
    people: int
    photos: int
    held_out_people: int
    device: str
    seconds: float  # Of processor time.
    policy: Policy
    false_reject: float | None  # Of the held-out people, at the `verify` threshold.
    history: list[Point]

    def save(self, folder: Path) -> None:
        write_whole(folder / RECORD_FILE, msgspec.json.format(msgspec.json.encode(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / RECORD_FILE
        with explained(f"read {path}"):
            try:
                return msgspec.json.decode(path.read_bytes(), type=cls)
            except msgspec.DecodeError as error:
                raise ModelError(f"{path} is damaged: {error}") from None
