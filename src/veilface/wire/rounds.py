"""A protocol is a generator: it yields what to send and to wait for, and is handed what came."""

from collections.abc import Generator
from typing import Any, NamedTuple, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")
Array = NDArray[Any]


class Round(NamedTuple):
    """Messages between two nodes keep their order, and nobody changes one once it is sent."""

    send: list[tuple[int, Array]]  # (recipient, message)
    expect: list[tuple[int, Array]]  # (sender, an array of the message's shape and type)


Steps = Generator[Round, list[Array], T]


def together(*parts: Steps[T]) -> Steps[list[T]]:
    """Run protocols side by side, so that they share their rounds."""
    results: list[Any] = [None] * len(parts)
    replies: dict[int, Any] = dict.fromkeys(range(len(parts)))
    while True:
        merged, spans = Round([], []), {}
        for index, reply in replies.items():
            try:
                send, expect = parts[index].send(reply)
            except StopIteration as finished:
                results[index] = finished.value
            else:
                spans[index] = slice(len(merged.expect), len(merged.expect) + len(expect))
                merged.send.extend(send)
                merged.expect.extend(expect)
        if not spans:
            return results
        received = yield merged
        replies = {index: received[span] for index, span in spans.items()}
