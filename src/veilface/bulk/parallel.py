"""Work on all cores. Threads suffice: decoding and the networks release the interpreter lock."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from veilface.core.errors import PhotoError

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each_photo(work: Callable[[T], R], photos: Iterable[T]) -> Generator[R | PhotoError]:
    """Yield each photo's result, or its error, in order. Only a few are ever in memory."""

    def guarded(photo: T) -> R | PhotoError:
        try:
            return work(photo)
        except PhotoError as error:
            error.__context__ = None  # Tracebacks would keep the decoded picture alive.
            return error.with_traceback(None)

    workers = cores()
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[R | PhotoError]] = deque()
    try:
        for photo in photos:
            pending.append(pool.submit(guarded, photo))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
