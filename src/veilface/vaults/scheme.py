"""What edges, nodes and the authority need of a way to keep templates on nodes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats
from veilface.vaults.shared.randomness import Party
from veilface.wire.rounds import Array, Steps

Score = Callable[[Array], Array]  # The `dot` of a node's candidates with the weights given.


class Answer(NamedTuple):
    """One node's part of the result. It goes to the authority alone."""

    candidates: int
    words: NDArray[np.uint32]


class Keeper(Protocol):
    """A node's copy of a secret that all the nodes have in common."""

    def seed(self) -> bytes: ...

    def adopt(self, seed: bytes) -> None: ...

    def in_use(self) -> bool:
        """Whether anything is stored under it."""


class Scheme(Protocol):
    """A node keeps each template as a column of `rows` numbers. Zeros match nothing."""

    rows: int
    dtype: type[np.unsignedinteger]
    refreshes: bool

    def quantise(self, unit_vectors: Floats) -> Array: ...

    def split(self, vectors: Array, nodes: int) -> list[bytes]:
        """The edge's step: what each node of the quorum gets of quantised vectors."""

    def dot(self, blocks: Array, weights: Array) -> Array:
        """One number for each column of (blocks, rows, columns), in order."""

    def enrol(self, party: Party, keeper: Keeper, share: bytes, count: int) -> Steps[Array]:
        """Return this node's columns."""

    def match(
        self, party: Party, keeper: Keeper, share: bytes, cosine: float, score: Score
    ) -> Steps[Answer]: ...

    def join(self, answers: Sequence[Answer]) -> NDArray[np.intp]:
        """The authority's step: which candidates reached the threshold."""

    def donate(
        self,
        node: int,
        keeper: Keeper,
        donors: tuple[int, ...],
        target: int,
        columns: Array,
        context: bytes,
    ) -> Steps[bytes]:
        """One donor's piece of the target's columns."""

    def assemble(self, keeper: Keeper, pieces: Sequence[bytes]) -> Array: ...

    def recover(self, keeper: Keeper, columns: Mapping[int, Array]) -> Array:
        """The quantised vectors. Only an embedded gallery that moves out has all that it takes."""
