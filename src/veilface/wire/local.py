"""The in-process transport."""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any, TypeVar

from veilface.core.errors import ProtocolError
from veilface.wire.rounds import Array, Steps

T = TypeVar("T")
_Links = defaultdict[tuple[int, int], deque[Array]]


def run_locally(parties: Mapping[int, Steps[T]]) -> dict[int, T]:
    """Drive each node's side of a protocol, round by round, and return each node's result."""
    links: _Links = defaultdict(deque)
    results: dict[int, T] = {}
    replies: dict[int, Any] = dict.fromkeys(parties)
    while replies:
        waiting = {}
        for node, reply in replies.items():
            try:
                send, waiting[node] = parties[node].send(reply)
            except StopIteration as finished:
                results[node] = finished.value
            else:
                for recipient, message in send:
                    links[node, recipient].append(message)
        replies = {
            node: [_receive(links, sender, node, like) for sender, like in expect]
            for node, expect in waiting.items()
        }
    return results


def _receive(links: _Links, sender: int, recipient: int, like: Array) -> Array:
    link = links[sender, recipient]
    if not link or link[0].shape != like.shape or link[0].dtype != like.dtype:
        raise ProtocolError(
            f"nodes {sender} and {recipient} are out of step, so nothing was decided; "
            "run `veilface status`"
        )
    return link.popleft()
