"""How a long experiment tells of its progress."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from veilface.bulk.parallel import Progress


class Watcher(NamedTuple):
    stage: Callable[[str], AbstractContextManager[Progress]] = lambda _: nullcontext(
        lambda done, total: None
    )
    note: Callable[[str], None] = lambda _: None


UNWATCHED = Watcher()
