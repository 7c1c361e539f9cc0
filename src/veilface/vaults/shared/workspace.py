"""Memory that is used again, since fresh pages would make a large search a third slower."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

_LARGE = 31 << 20


class Workspace:
    """Lends buffers, each to one borrower at a time."""

    def __init__(self) -> None:
        self._free: dict[int, NDArray[np.uint64]] = {}
        # Once it has freed a block this large, glibc keeps twice as much for later temporaries
        # (M_MMAP_THRESHOLD in mallopt(3)). The block is never touched, so it costs nothing.
        np.empty(_LARGE, np.uint8)

    @contextmanager
    def borrow(self, kind: int, shape: tuple[int, ...]) -> Iterator[NDArray[np.uint64]]:
        size = math.prod(shape)
        buffer = self._free.pop(kind, None)
        if buffer is None or len(buffer) < size:
            buffer = np.empty(size + size // 8, np.uint64)
        yield buffer[:size].reshape(shape)
        self._free[kind] = buffer
