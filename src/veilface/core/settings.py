"""What a gallery is: its method, its model and its policy."""

import json
import math
from dataclasses import asdict, astuple, dataclass
from numbers import Integral, Real
from typing import Self

from veilface.core.errors import InvalidInputError
from veilface.core.methods import method_named
from veilface.core.policy import HIGHEST_THRESHOLD, Policy

MAX_DIMENSIONS = 512


@dataclass(frozen=True, slots=True)
class ModelTie:
    """Templates of different models cannot be compared, so a gallery is tied to one."""

    name: str
    licence: str
    fingerprint: str
    source: str | None  # A folder or a hub repository; None for the default download.


@dataclass(frozen=True, slots=True)
class Settings:
    method: str
    dimensions: int
    policy: Policy
    model: ModelTie | None
    profile: str | None = None
    seed: int = 0  # For a recognizer that learns, so that it always learns the same.

    def __post_init__(self) -> None:
        on_nodes = method_named(self.method, self.profile).on_nodes
        if on_nodes and not (
            isinstance(self.dimensions, Integral) and 1 <= self.dimensions <= MAX_DIMENSIONS
        ):
            raise InvalidInputError(f"dimensions must be a whole number from 1 to {MAX_DIMENSIONS}")
        for value in (self.policy.verify, self.policy.identify, self.policy.same_person):
            if not isinstance(value, Real) or not 0 < value <= HIGHEST_THRESHOLD:
                raise InvalidInputError(
                    f"a threshold is a cosine above 0, up to {HIGHEST_THRESHOLD}, not {value!r}"
                )
        if not all(0 <= value < math.inf for value in astuple(self.policy)):
            raise InvalidInputError("a policy's limits cannot be negative")

    def encode(self) -> bytes:
        # NumPy scalars become plain numbers.
        return json.dumps(asdict(self), default=lambda number: number.item()).encode()

    @classmethod
    def decode(cls, data: bytes) -> Self:
        fields = json.loads(data)
        model = ModelTie(**fields["model"]) if fields["model"] else None
        return cls(**fields | {"policy": Policy(**fields["policy"]), "model": model})
