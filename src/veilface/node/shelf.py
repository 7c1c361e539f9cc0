"""A node's shares in memory, loaded as they are needed."""

import hashlib
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilface.core.cores import on_all_cores
from veilface.core.errors import ProtocolError
from veilface.core.tickets import EMPTY_GALLERY, Slots, Version
from veilface.node.store import BLOCK, RECORD, ShareStore
from veilface.vaults.scheme import Scheme, Score
from veilface.wire.rounds import Array

_BLOCKS = 32  # To a segment. So many are scored as fast as one big array, which could not grow.
_SEGMENT = _BLOCKS * BLOCK
_SPARSE = 32  # Picking out a column costs about as much as scoring this many in place.


class Candidates(NamedTuple):
    """The templates of one attempt, as this node sees them."""

    templates: int
    digest: bytes
    score: Score


class _Segment:
    def __init__(self, scheme: Scheme) -> None:
        self.records = np.zeros(_SEGMENT, RECORD)
        self._scheme = scheme
        self.stale: set[int] = set()  # Blocks that the store has, and that are yet to be read.
        self.live = np.zeros(_SEGMENT, np.bool_)
        self.count = self.end = 0
        self.digest = b""

    @cached_property
    def shares(self) -> Array:
        """Block by block, so that a search reads memory in order and sums within the cache."""
        return np.zeros((_BLOCKS, self._scheme.rows, BLOCK), self._scheme.dtype)

    def load(self, store: ShareStore, numbers: set[int]) -> None:
        if not numbers:
            return
        for number in numbers:
            start = number * BLOCK % _SEGMENT
            block = store.read(number)
            self.records[start : start + BLOCK] = block.records
            self.shares[number % _BLOCKS] = block.shares
        halves = self.records.view(np.uint64)
        self.live = (halves[::2] | halves[1::2]) != 0
        self.count = int(np.count_nonzero(self.live))
        self.end = _SEGMENT - int(self.live[::-1].argmax()) if self.count else 0
        self.digest = hashlib.sha256(self.records[: self.end].tobytes()).digest()
        self.stale = self.stale - numbers

    def score(self, columns: Slots, weights: Array) -> Array:
        if len(columns) * _SPARSE < self.end:
            picked = self.shares[columns // BLOCK, :, columns % BLOCK]
            return self._scheme.dot(picked.T[None], weights)
        return self.score_first(self.end, weights)[columns]

    def score_first(self, count: int, weights: Array) -> Array:
        return self._scheme.dot(self.shares[: -(-count // BLOCK), :, :count], weights)[:count]


class Shelf:
    def __init__(self, store: ShareStore) -> None:
        self.version = EMPTY_GALLERY
        self._store = store
        self._segments: list[_Segment] = []

    def refresh(self, version: Version) -> None:
        """Note what the store, which is now at `version`, has changed."""
        for number in self._store.blocks_since(self.version.number or -1):
            index, start = divmod(number * BLOCK, _SEGMENT)
            while index >= len(self._segments):
                self._segments.append(_Segment(self._store.scheme))
            segment = self._segments[index]
            segment.stale.add(number)
            if segment.live[start : start + BLOCK].any():  # It may hold an erased share.
                segment.shares[number % _BLOCKS] = 0
        self.version = version

    def everyone(self) -> Candidates:
        """Every slot up to the last in use, so that a score's position is its slot."""
        segments = self._segments
        for segment in segments:
            segment.load(self._store, segment.stale)
        parts = [(segment, _SEGMENT) for segment in segments[:-1]]
        parts += [(segment, segment.end) for segment in segments[-1:] if segment.end]
        return Candidates(
            sum(segment.count for segment in segments),
            hashlib.sha256(b"".join([b"all", *(segment.digest for segment in segments)])).digest(),
            lambda weights: self._joined(
                on_all_cores(lambda part: part[0].score_first(part[1], weights), parts)
            ),
        )

    def some(self, slots: Slots) -> Candidates:
        bounded = np.concatenate([[-1], slots, [len(self._segments) * _SEGMENT]])
        if (bounded[1:] <= bounded[:-1]).any():
            raise ProtocolError("the candidates are not distinct slots of this gallery")
        digest, groups, rest = hashlib.sha256(b"some"), [], slots
        while len(rest):
            index = int(rest[0]) // _SEGMENT
            within = rest.searchsorted((index + 1) * _SEGMENT)
            segment, here, rest = self._segments[index], rest[:within], rest[within:]
            if segment.stale:
                segment.load(self._store, segment.stale.intersection((here // BLOCK).tolist()))
            columns = here - index * _SEGMENT
            if not segment.live[columns].all():
                raise ProtocolError("a candidate's share is missing; run `veilface status`")
            digest.update(segment.records[columns].tobytes())
            groups.append((segment, columns))
        return Candidates(
            len(slots),
            digest.digest(),
            lambda weights: self._joined([segment.score(at, weights) for segment, at in groups]),
        )

    def _joined(self, scores: list[Array]) -> Array:
        return np.concatenate(scores) if scores else np.empty(0, self._store.scheme.dtype)
