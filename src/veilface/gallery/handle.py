"""An open gallery: its edge, the site that it asks, and on whose behalf."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, Self, TypeVar

import sqlalchemy as sa

from veilface.authority.desk import Desk
from veilface.authority.limits import Caller
from veilface.core.folders import StrPath
from veilface.core.keys import Key
from veilface.core.methods import METHODS
from veilface.core.names import clean_name
from veilface.core.policy import Policy
from veilface.core.settings import Settings
from veilface.edge.edge import Edge
from veilface.edge.keyfiles import load_key
from veilface.embedded.companions import Companion
from veilface.embedded.site import LocalSite
from veilface.recognizers.interface import Recognizer

if TYPE_CHECKING:
    from veilface.cluster.edge.site import RemoteSite

P = ParamSpec("P")
T = TypeVar("T")


class Handle:
    def __init__(self, site: "LocalSite | RemoteSite", models: StrPath | None) -> None:
        """Use `create`, `open` or `restore`."""
        self._site = site
        self._caller = Caller()
        self._edge = Edge(site.settings, models)
        self._on_nodes = METHODS[site.settings.method].on_nodes
        self._companions: dict[str, Companion] = {}

    def close(self) -> None:
        while self._companions:
            self._companions.popitem()[1].close()
        self._site.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def at(self, station: str, *, metered: bool = True) -> Self:
        """The same gallery, for a caller that is audited, and limited, under a name of its own."""
        view = copy.copy(self)
        view._caller = Caller(clean_name(station, "station"), metered)
        return view

    def policy(self) -> Policy:
        return self._ask(Desk.policy)

    def set_policy(self, policy: Policy) -> None:
        """Change the thresholds or the attempt limits. This is audited."""
        self._ask(Desk.set_policy, policy)

    def companion(self, name: str, schema: sa.MetaData) -> Companion:
        """A further store in this folder, with a key of its own. It is backed up with the rest."""
        if name not in self._companions:
            opened = Companion(self._site.layout, name, schema)
            if self._companions.setdefault(name, opened) is not opened:
                opened.close()  # Another thread was quicker.
        return self._companions[name]

    @property
    def settings(self) -> Settings:
        """What the gallery was when it was opened. `policy` may have changed since."""
        return self._site.settings

    @property
    def recognizer(self) -> Recognizer:
        """What turns this gallery's photos into features. It is loaded when first needed."""
        return self._edge.recognizer

    def _ask(
        self, errand: Callable[Concatenate[Desk, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return self._site.ask(self._caller, errand, *args, **kwargs)

    def checked_key(self, given: Key | StrPath | None) -> Key | None:
        """Read it, and refuse one that the method does not take, or the lack of one it needs."""
        key = None if given is None else load_key(given)
        self._edge.check_key(key)
        return key
