"""A bounded queue in front of the cores."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import ParamSpec, TypeVar

from veilface.core.cores import cores
from veilface.service.web.problems import RequestError

P = ParamSpec("P")
T = TypeVar("T")


class Workload:
    """Use it from the event loop."""

    def __init__(self, places: int) -> None:
        self._places = places
        self._taken: Counter[str] = Counter()
        self._threads = ThreadPoolExecutor(cores(), "faces")

    @contextmanager
    def place(self, station: str) -> Iterator[None]:
        """Take it before reading a photo, so that memory is bounded too. One caller gets half."""
        if self._taken[station] >= max(self._places // 2, 1):
            raise RequestError(429, "busy", "this key has too many requests waiting; slow down")
        if self._taken.total() >= self._places:
            raise RequestError(503, "busy", "the service is overloaded; try again shortly")
        self._taken[station] += 1
        try:
            yield
        finally:
            self._taken -= Counter([station])

    async def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._threads, partial(work, *args, **kwargs))

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
