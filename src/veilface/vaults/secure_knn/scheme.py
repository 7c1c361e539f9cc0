"""The paper's scheme as a `Scheme`. The quorum is its t nodes, and the first is the entry node."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from veilface.core.errors import ProtocolError
from veilface.core.face import Floats
from veilface.vaults.scheme import Answer, Keeper, Score
from veilface.vaults.secure_knn import cipher, field, matching
from veilface.vaults.secure_knn.vectors import hits, quantise
from veilface.vaults.shared.randomness import KEY_BYTES, Party
from veilface.wire.rounds import Array, Round, Steps

_key = lru_cache(4)(cipher.make_key)


class KnnScheme:
    dtype: type[np.unsignedinteger] = np.uint32
    refreshes = False

    def __init__(self, dimensions: int) -> None:
        self.rows = cipher.ciphertext_rows(dimensions)
        self._dimensions = dimensions

    def quantise(self, unit_vectors: Floats) -> Array:
        return quantise(unit_vectors)

    def split(self, vectors: Array, nodes: int) -> list[bytes]:
        return [vectors.tobytes(), *[b""] * (nodes - 1)]

    def dot(self, blocks: Array, weights: Array) -> Array:
        return np.concatenate([field.product(weights, block) for block in blocks])

    def enrol(self, party: Party, keeper: Keeper, share: bytes, count: int) -> Steps[Array]:
        """The nodes settle on one key, the one in use if any is, and the entry node encrypts."""
        entry, *rest = party.seat.quorum
        claim = np.frombuffer(bytes([keeper.in_use()]) + keeper.seed(), np.uint8)
        everyone = [(party.seat.quorum[other], claim) for other in party.seat.others]
        claims = [claim, *(yield Round(everyone, everyone))]
        keeper.adopt(max(claim.tobytes() for claim in claims)[1:])
        if party.seat.position:
            return (yield Round([], [(entry, np.empty((self.rows, count), np.uint32))]))[0]
        columns = cipher.encrypt(self._key(keeper), self._vectors(share, count))
        yield Round([(node, columns) for node in rest], [])
        return columns

    def match(
        self, party: Party, keeper: Keeper, share: bytes, cosine: float, score: Score
    ) -> Steps[Answer]:
        nodes = party.seat.quorum
        if party.seat.position:
            like = np.empty(matching.sub_secret_size(self._dimensions), np.uint32)
            (own,) = yield Round([], [(nodes[0], like)])
        else:
            dealt = matching.deal(self._vectors(share, 1)[0], cosine, nodes)
            own = dealt.pop(nodes[0])
            yield Round(list(dealt.items()), [])
        node = nodes[party.seat.position]
        words = matching.partial_scores(self._key(keeper), score, own, nodes, node, party.view)
        return Answer(len(words) - matching.CANARIES, words)

    def join(self, answers: Sequence[Answer]) -> NDArray[np.intp]:
        return hits(matching.join([answer.words for answer in answers]))

    def donate(
        self,
        node: int,
        keeper: Keeper,
        donors: tuple[int, ...],
        target: int,
        columns: Array,
        context: bytes,
    ) -> Steps[bytes]:
        """Every node holds the same, so this is a copy."""
        yield Round([], [])
        return keeper.seed() + columns.tobytes()

    def assemble(self, keeper: Keeper, pieces: Sequence[bytes]) -> Array:
        if len(set(pieces)) != 1:
            raise ProtocolError("the donors disagree about what is being repaired")
        keeper.adopt(pieces[0][:KEY_BYTES])
        return np.frombuffer(pieces[0], np.uint32, offset=KEY_BYTES).reshape(self.rows, -1)

    def recover(self, keeper: Keeper, columns: Mapping[int, Array]) -> Array:
        return cipher.decrypt(self._key(keeper), next(iter(columns.values())))

    def _key(self, keeper: Keeper) -> cipher.MatrixKey:
        return _key(keeper.seed(), self._dimensions)

    def _vectors(self, share: bytes, count: int) -> Array:
        if len(share) != 2 * count * self._dimensions:
            raise ProtocolError(f"the nodes refused: a vector here has {self._dimensions} values")
        return np.frombuffer(share, np.int16).reshape(count, -1)
