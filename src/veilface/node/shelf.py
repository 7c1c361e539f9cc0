"""A node's shares in memory, loaded as they are needed."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from veilface.core.errors import ProtocolError
from veilface.core.tickets import EMPTY_GALLERY, Slots, Version
from veilface.node.store import BLOCK, RECORD, ShareStore
from veilface.vaults.shared.matching import dot
from veilface.vaults.shared.ring import Words

_BLOCKS_PER_SEGMENT = 16  # Rows this long are scored as fast as one big array, which cannot grow.
_SEGMENT = _BLOCKS_PER_SEGMENT * BLOCK
_SPARSE = 32  # Picking out a column costs about as much as scoring this many in place.


class Candidates(NamedTuple):
    """The templates of one attempt, as this node sees them."""

    templates: int
    digest: bytes
    score: Callable[[Words], Words]


class _Segment:
    def __init__(self, width: int) -> None:
        self.records = np.zeros(_SEGMENT, RECORD)
        self.shares = np.zeros((width, _SEGMENT), np.uint16)
        self.summarise()

    def summarise(self) -> None:
        halves = self.records.view(np.uint64)
        self.live = (halves[::2] | halves[1::2]) != 0
        self.count = int(np.count_nonzero(self.live))
        self.end = _SEGMENT - int(self.live[::-1].argmax()) if self.count else 0
        self.digest = hashlib.sha256(self.records[: self.end].tobytes()).digest()

    def score(self, columns: Slots, weights: Words) -> Words:
        if len(columns) * _SPARSE < self.end:
            return dot(self.shares[:, columns], weights)
        return dot(self.shares[:, : self.end], weights)[columns]


class Shelf:
    def __init__(self, store: ShareStore) -> None:
        self.version = EMPTY_GALLERY
        self._store = store
        self._segments: dict[int, _Segment] = {}
        self._blocks = 0

    def refresh(self, version: Version) -> None:
        """Take in what the store, which is now at `version`, has changed."""
        changed = self._store.blocks_since(self.version.number)
        self._blocks = max([self._blocks, *(number + 1 for number in changed)])
        for index in {number // _BLOCKS_PER_SEGMENT for number in changed} & self._segments.keys():
            segment = self._segments.pop(index)  # It stays out if loading fails halfway.
            self._load(index, segment, [n for n in changed if n // _BLOCKS_PER_SEGMENT == index])
        self.version = version

    def everyone(self) -> Candidates:
        """Every slot up to the last in use, so that a score's position is its slot."""
        segments = [self._segment(i) for i in range(-(-self._blocks // _BLOCKS_PER_SEGMENT))]
        parts = [segment.shares for segment in segments[:-1]]
        parts += [segment.shares[:, : segment.end] for segment in segments[-1:]]
        return Candidates(
            sum(segment.count for segment in segments),
            hashlib.sha256(b"".join([b"all", *(segment.digest for segment in segments)])).digest(),
            lambda weights: _joined([dot(part, weights) for part in parts]),
        )

    def some(self, slots: Slots) -> Candidates:
        ends = np.array([-1, self._blocks * BLOCK])
        if (np.diff(np.concatenate([ends[:1], slots, ends[1:]])) <= 0).any():
            raise ProtocolError("the candidates are not distinct slots of this gallery")
        digest, groups, rest = hashlib.sha256(b"some"), [], slots
        while len(rest):
            index = int(rest[0]) // _SEGMENT
            within = rest.searchsorted((index + 1) * _SEGMENT)
            segment, columns, rest = self._segment(index), rest[:within] % _SEGMENT, rest[within:]
            if not segment.live[columns].all():
                raise ProtocolError("a candidate's share is missing; run `veilface status`")
            digest.update(segment.records[columns].tobytes())
            groups.append((segment, columns))
        return Candidates(
            len(slots),
            digest.digest(),
            lambda weights: _joined([segment.score(at, weights) for segment, at in groups]),
        )

    def _segment(self, index: int) -> _Segment:
        if index not in self._segments:
            first = index * _BLOCKS_PER_SEGMENT
            numbers = range(first, min(first + _BLOCKS_PER_SEGMENT, self._blocks))
            self._load(index, _Segment(self._store.width), list(numbers))
        return self._segments[index]

    def _load(self, index: int, segment: _Segment, numbers: list[int]) -> None:
        for number in numbers:
            start = number % _BLOCKS_PER_SEGMENT * BLOCK
            block = self._store.read(number)
            segment.records[start : start + BLOCK] = block.records
            segment.shares[:, start : start + BLOCK] = block.shares
        segment.summarise()
        self._segments[index] = segment


def _joined(scores: list[Words]) -> Words:
    return np.concatenate(scores) if scores else np.empty(0, np.uint16)
