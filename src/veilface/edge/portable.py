"""An edge that can be sent to another machine: it travels as its settings, without its models."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial

from veilface.core.settings import Settings
from veilface.edge.edge import Edge
from veilface.recognizers.interface import Recognizer


def portable_edge(settings: Settings, recognizer: Recognizer) -> Callable[[], Edge]:
    """It looks for the models where they are here, and then in VEILFACE_MODELS there."""
    return partial(_resident, replace(settings, model=recognizer.tie))


@lru_cache(4)
def _resident(settings: Settings) -> Edge:
    return Edge(settings, None)
