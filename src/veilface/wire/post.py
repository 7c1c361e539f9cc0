"""The transport between separate nodes: it carries a protocol's rounds over their links."""

import ssl
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import numpy as np

from veilface.core.errors import OvertakenError, ProtocolError
from veilface.wire import codec, sockets
from veilface.wire.link import Link
from veilface.wire.rounds import Array, Round, Steps

T = TypeVar("T")

_UNCLAIMED_SECONDS = 30
_ABSENCES = 3  # A node may be told of a job a little after its peers.


class _Box:
    def __init__(self) -> None:
        self.made = time.monotonic()
        self.claimed = False
        self.queues: defaultdict[int, SimpleQueue[bytes]] = defaultdict(SimpleQueue)


class Mailroom:
    """One node's incoming messages, by job. They may come before the job starts here."""

    def __init__(self, links: Callable[[int], Link]) -> None:
        self._links = links
        self._boxes: defaultdict[bytes, _Box] = defaultdict(_Box)
        self._lock = threading.Lock()

    @contextmanager
    def job(self, job: bytes) -> Iterator["Courier"]:
        with self._lock:
            if self._boxes[job].claimed:
                raise ProtocolError("this job is running already")
            self._boxes[job].claimed = True
        try:
            with ExitStack() as connections:
                yield Courier(self, job, self._links, connections)
        finally:
            with self._lock:
                del self._boxes[job]

    def queue(self, job: bytes, sender: int) -> SimpleQueue[bytes]:
        with self._lock:
            return self._boxes[job].queues[sender]

    def is_running(self, job: bytes) -> bool:
        with self._lock:
            return job in self._boxes and self._boxes[job].claimed

    def tidy(self) -> None:
        oldest = time.monotonic() - _UNCLAIMED_SECONDS
        with self._lock:
            for job in [
                j for j, box in self._boxes.items() if not box.claimed and box.made < oldest
            ]:
                del self._boxes[job]


class Post:
    """The calls by which another node reaches a mailroom."""

    def __init__(self, mailroom: Mailroom, sender: int) -> None:
        self._mailroom = mailroom
        self._sender = sender

    def deliver(self, job: bytes, messages: list[bytes]) -> None:
        queue = self._mailroom.queue(job, self._sender)
        for message in messages:
            queue.put(message)

    def running(self, job: bytes) -> bool:
        return self._mailroom.is_running(job)


class Courier:
    """Drives one node's side of a job. It keeps one connection to each peer, for the order."""

    def __init__(
        self, mailroom: Mailroom, job: bytes, links: Callable[[int], Link], stack: ExitStack
    ) -> None:
        self._mailroom = mailroom
        self._job = job
        self._links = links
        self._stack = stack
        self._lines: dict[int, tuple[Link, ssl.SSLSocket]] = {}

    def run(self, steps: Steps[T]) -> T:
        received: Any = None
        while True:
            try:
                step = steps.send(received)
            except StopIteration as finished:
                result: T = finished.value
                return result
            self._send(step)
            received = [self._receive(sender, like) for sender, like in step.expect]

    def _send(self, step: Round) -> None:
        bundles = defaultdict(list)
        for recipient, message in step.send:
            bundles[recipient].append(message)
        for recipient, messages in bundles.items():
            link, line = self._line(recipient)
            with link.blamed():
                sockets.send(
                    line, codec.request(Post.deliver, (self._job, messages), answered=False)
                )

    def _receive(self, sender: int, like: Array) -> Array:
        queue, absences = self._mailroom.queue(self._job, sender), 0
        link, _ = self._line(sender)
        deadline = time.monotonic() + link.longest_round
        while absences < _ABSENCES:
            try:
                data = queue.get(timeout=link.tick)
            except Empty:
                # Asking on the same lines also shows that what was sent on them has arrived.
                running = {
                    node: other.exchange(line, Post.running, self._job)
                    for node, (other, line) in self._lines.items()
                }
                absences += not running[sender]
                with link.blamed():
                    if time.monotonic() > deadline:
                        raise TimeoutError from None
                continue
            if len(data) != like.nbytes:
                raise ProtocolError(
                    "the nodes are out of step, so nothing was decided; run `veilface status`"
                )
            return np.frombuffer(data, like.dtype).reshape(like.shape)
        raise OvertakenError(f"node {sender} has given up this job; try again")

    def _line(self, node: int) -> tuple[Link, ssl.SSLSocket]:
        if node not in self._lines:
            link = self._links(node)
            self._lines[node] = link, self._stack.enter_context(link.connection())
        return self._lines[node]
