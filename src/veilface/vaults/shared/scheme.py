"""Secret shares, as a `Scheme`. It has no use for a keeper: nodes have no secret in common."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats
from veilface.vaults.scheme import Answer, Keeper, Score
from veilface.vaults.shared import enrolment, intake, matching, quantising, repair, ring
from veilface.vaults.shared.randomness import Party
from veilface.wire.rounds import Array, Steps


class SharedScheme:
    dtype: type[np.unsignedinteger] = np.uint16
    refreshes = True

    def __init__(self, dimensions: int) -> None:
        self.rows = quantising.padded_width(dimensions)

    def quantise(self, unit_vectors: Floats) -> Array:
        return quantising.quantise(unit_vectors)

    def split(self, vectors: Array, nodes: int) -> list[bytes]:
        return intake.split(vectors, nodes)

    def dot(self, blocks: Array, weights: Array) -> Array:
        return matching.dot(blocks, weights)

    def enrol(self, party: Party, keeper: Keeper, share: bytes, count: int) -> Steps[Array]:
        return enrolment.enrol(party, share, count, self.rows)

    def match(
        self, party: Party, keeper: Keeper, share: bytes, cosine: float, score: Score
    ) -> Steps[Answer]:
        return matching.match(party, share, self.rows, quantising.integer_threshold(cosine), score)

    def join(self, answers: Sequence[Answer]) -> NDArray[np.intp]:
        return matching.join(answers)

    def donate(
        self,
        node: int,
        keeper: Keeper,
        donors: tuple[int, ...],
        target: int,
        columns: Array,
        context: bytes,
    ) -> Steps[bytes]:
        return (yield from repair.donate(node, donors, target, columns, context)).tobytes()

    def assemble(self, keeper: Keeper, pieces: Sequence[bytes]) -> Array:
        return repair.assemble([np.frombuffer(p, np.uint16).reshape(self.rows, -1) for p in pieces])

    def recover(self, keeper: Keeper, columns: Mapping[int, Array]) -> Array:
        return ring.interpolate(columns).T.astype(np.int8, order="C")
