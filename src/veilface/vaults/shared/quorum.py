"""Who holds what in a quorum of 2f+1 nodes (section 3). All of it is public."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np

from veilface.core.errors import ProtocolError
from veilface.vaults.shared import ring

Positions = tuple[int, ...]


class Seat:
    """One node's place in a quorum. A "set" is any f+1 positions."""

    def __init__(self, quorum: tuple[int, ...], node: int) -> None:
        distinct = set(quorum).intersection(ring.NODE_IDS)
        if len(quorum) not in (3, 5, 7) or len(distinct) != len(quorum) or node not in quorum:
            raise ProtocolError(
                f"a quorum is 3, 5 or 7 different ids from 1 to 15, with node {node} among them"
            )
        self.quorum = quorum
        self.size = len(quorum)
        self.f = self.size // 2
        self.position = quorum.index(node)
        self.others = [other for other in range(self.size) if other != self.position]
        self.sets = [
            members
            for members in combinations(range(self.size), self.f + 1)
            if self.position in members
        ]
        # H_j: position j and the f after it.
        self.homes = [
            tuple(sorted((first + step) % self.size for step in range(self.f + 1)))
            for first in range(self.size)
        ]
        # Indices into `sets`: those that this position leads, and its terms of a product.
        self.led = [index for index, members in enumerate(self.sets) if members[0] == self.position]
        self.products = [
            (index, partners)
            for index, members in enumerate(self.sets)
            if (partners := self._partners(members))
        ]
        # The transposed Lagrange weights of its sets, side by side.
        self.probe_weights = np.hstack(
            [ring.lagrange(tuple(quorum[p] for p in members), node).T for members in self.sets]
        )

    def _partners(self, members: Positions) -> list[int]:
        return [
            index
            for index, others in enumerate(self.sets)
            if multiplier(sorted(set(members) & set(others)), self.size) == self.position
        ]


def multiplier(common: Sequence[int], size: int) -> int:
    """Of the positions that hold both factors, the one after the widest gap multiplies them.

    This spreads the work evenly round the quorum. Ties go to the lowest position.
    """
    gaps = [(position - common[index - 1] - 1) % size for index, position in enumerate(common)]
    return common[gaps.index(max(gaps))]


seat_of = cache(Seat)
