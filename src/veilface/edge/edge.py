"""Only the edge sees a photo, its features, or a user's key."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from veilface.core.errors import InvalidInputError
from veilface.core.face import Floats
from veilface.core.folders import StrPath
from veilface.core.keys import Key
from veilface.core.methods import METHODS
from veilface.core.offers import Features, Offer, Shares
from veilface.core.policy import Policy
from veilface.core.settings import Settings
from veilface.edge.turning import rotation
from veilface.recognizers.interface import Recognizer
from veilface.recognizers.loading import load_recognizer, recognizer_for
from veilface.recognizers.vectors import check_one_person, checked_rows, normalised
from veilface.vaults.schemes import scheme_for

if TYPE_CHECKING:
    from veilface.vision.reading import Photo


class Look(NamedTuple):
    """One photo of an enrolment."""

    features: Floats
    likeness: Floats  # What tells whether all the photos show one person.


class Edge:
    def __init__(self, settings: Settings, models: StrPath | None) -> None:
        self.loaded: Recognizer | None = None
        self._settings = settings
        self._on_nodes = METHODS[settings.method].on_nodes
        self._enciphers = settings.method == "cipher-lda"
        self._models = models
        self._cnn: Recognizer | None = None
        self._loading = threading.RLock()

    @property
    def recognizer(self) -> Recognizer:
        with self._loading:
            self.loaded = self.loaded or recognizer_for(self._settings, self._models)
            return self.loaded

    def check_key(self, key: Key | None) -> None:
        if self._enciphers and key is None:
            raise InvalidInputError(
                "cipher-lda needs the gallery's key: pass --key FILE (`veilface keygen` makes one)"
            )
        if key and not (self._on_nodes or self._enciphers):
            raise InvalidInputError(f"the method {self._settings.method} takes no key")

    def probe(self, photo: "Photo", key: Key | None) -> Offer:
        features = self._under(key).describe(photo)[None]
        return self._shares(features, key) if self._on_nodes else self._features(features, key)

    def look(self, photo: "Photo", key: Key | None) -> Look:
        from veilface.vision.reading import load, naming

        recognizer = self._under(key)
        with naming(photo):
            source = load(photo)  # A file object can be read only once.
            features = recognizer.describe(source, enrolling=True)
            return Look(features, self._judge.describe(source) if self._enciphers else features)

    def enrolment(
        self, looks: Sequence[Look], labels: Sequence[str], key: Key | None, policy: Policy
    ) -> Offer:
        """One template's worth, once the photos are found to show one person."""
        features, likeness = (np.array(part) for part in zip(*looks, strict=True))
        policy = self._judge.policy if self._enciphers else policy
        matcher = self._judge.learn(likeness, [0] * len(looks))
        singles = np.array([matcher.template(row[None]) for row in likeness])
        check_one_person(matcher.scores(likeness, singles), labels, policy.same_person)
        if self._on_nodes:
            return self._shares(matcher.template(features)[None], key)
        return self._features(features, key)

    def vectors(self, vectors: object, count: int, key: Key | None = None) -> Shares:
        if not self._on_nodes:
            raise InvalidInputError(f"the method {self._settings.method} takes photos, not vectors")
        return self._shares(checked_rows(vectors, count, self._settings.dimensions), key)

    @property
    def _judge(self) -> Recognizer:
        """LDA cannot compare people that it was not trained on, so there the network does."""
        if not self._enciphers:
            return self.recognizer
        with self._loading:
            self._cnn = self._cnn or load_recognizer(models=self.recognizer.tie.source)
            return self._cnn

    def _under(self, key: Key | None) -> Recognizer:
        if key and self._enciphers:
            from veilface.recognizers.cipher_lda.recognizer import CipherLda

            assert isinstance(self.recognizer, CipherLda)
            return self.recognizer.under(key)
        return self.recognizer

    def _features(self, rows: Floats, key: Key | None) -> Features:
        return Features(rows, self.recognizer, key.expand(b"id", 32) if key else b"")

    def _shares(self, rows: Floats, key: Key | None) -> Shares:
        turned = rows @ rotation(key, rows.shape[1]).T if key else rows
        scheme = scheme_for(self._settings)

        def split(part: slice, nodes: int) -> list[bytes]:
            return scheme.split(scheme.quantise(normalised(turned[part])), nodes)

        return Shares(split, len(rows), keyed=key is not None)
