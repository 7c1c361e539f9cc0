"""Work on all cores. Threads suffice: decoding and the networks release the interpreter lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from veilface.core.cores import cores
from veilface.core.errors import PhotoError

T = TypeVar("T")
R = TypeVar("R")
Progress = Callable[[int, int], None]  # Photos done, and photos in all.


class Pool(NamedTuple):
    """Workers elsewhere. They are sent each photo's bytes, and `work` must be picklable."""

    executor: Executor
    workers: int


def each_photo(
    work: Callable[[T], R], photos: Iterable[T], pool: Pool | None = None
) -> Generator[R | PhotoError]:
    """Yield each photo's result, or its error, in order. Only a few are ever in memory."""
    executor, workers = pool or Pool(ThreadPoolExecutor(cores()), cores())
    pending: deque[Future[R | PhotoError]] = deque()
    try:
        for photo in photos:
            sent = _guarded(_contents, photo) if pool else photo
            pending.append(executor.submit(_guarded, work, sent))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        if not pool:
            executor.shutdown()


def with_progress(
    work: Callable[[T], R], photos: Sequence[T], progress: Progress | None, pool: Pool | None = None
) -> Iterator[R | PhotoError]:
    """`each_photo`, telling `progress` of each result once it has been dealt with."""
    for done, result in enumerate(each_photo(work, photos, pool), 1):
        yield result
        if progress:
            progress(done, len(photos))


def _guarded(work: Callable[[T], R], photo: T | PhotoError) -> R | PhotoError:
    try:
        return photo if isinstance(photo, PhotoError) else work(photo)
    except PhotoError as error:
        error.__context__ = None  # Tracebacks would keep the decoded picture alive.
        return error.with_traceback(None)


def _contents(photo: Any) -> Any:
    from veilface.vision.reading import load

    return load(photo)
