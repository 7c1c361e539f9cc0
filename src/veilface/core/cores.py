"""The processor's cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(work: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    """For work that releases the interpreter lock. A few parts are not worth the threads."""
    workers = min(cores(), len(parts) // 2)
    if workers < 2:
        return [*map(work, parts)]
    with ThreadPoolExecutor(workers) as pool:
        return [*pool.map(work, parts)]
