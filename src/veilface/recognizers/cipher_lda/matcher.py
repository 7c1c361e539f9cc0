"""Naming a face in the discriminant space, with a score that lets strangers be refused."""

from collections.abc import Sequence

import numpy as np

from veilface.core.errors import NotReadyError
from veilface.core.face import Floats
from veilface.recognizers.cipher_lda.lda import paper_lda, recommended_lda

TREES = 100
_ENOUGH_AXES = 20


class LdaMatcher:
    """The cosine to a template. In the paper's profile, only for the person the forest names."""

    def __init__(self, images: Floats, people: Sequence[int], *, paper: bool, seed: int) -> None:
        self._people, labels = np.unique(people, return_inverse=True)
        if not 2 <= len(self._people) < len(images):
            raise NotReadyError("LDA needs two people or more, and several photos of some of them")
        self._project = (paper_lda if paper else recommended_lda)(images, labels)
        if self._project.axes.shape[1] == 0:
            raise NotReadyError("LDA needs different photos of each person, not copies of one")
        # Equal spread along every axis, or one of them, such as the camera, would rule the cosine.
        self._spread = np.maximum(self._project(images).std(axis=0), 1e-30)
        self._forest = None
        if paper:
            from sklearn.ensemble import RandomForestClassifier

            forest = RandomForestClassifier(TREES, random_state=seed)
            self._forest = forest.fit(self._project(images), people)

    def template(self, features: Floats, person: int | None = None) -> Floats:
        """The unit vector of the mean, followed by the person's label if the forest knows it."""
        label = person if person is not None and person in self._people else np.nan
        return np.append(self._directions(features.mean(axis=0)), label)

    def scores(self, probes: Floats, templates: Floats) -> Floats:
        scores = _comparable(self.cosines(probes, templates), self._project.axes.shape[1])
        if self._forest is not None:
            labels = templates[:, -1]
            scores[(self.vote(probes)[:, None] != labels) & ~np.isnan(labels)] = -1
        return scores

    def cosines(self, probes: Floats, templates: Floats) -> Floats:
        return self._directions(probes) @ templates[:, :-1].T

    def vote(self, probes: Floats) -> Floats:
        assert self._forest is not None
        return np.asarray(self._forest.predict(self._project(probes)))

    def _directions(self, images: Floats) -> Floats:
        points = self._project(images) / self._spread
        return np.asarray(
            points / np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), 1e-30)
        )


def _comparable(cosines: Floats, axes: int) -> Floats:
    """Among few people the space is small, and high cosines come by chance.

    Give the cosine that is as unlikely with 20 axes: (1 - cos^2)^(axes - 1) measures that.
    """
    if axes >= _ENOUGH_AXES:
        return cosines
    power = max(axes - 1, 0.01) / (_ENOUGH_AXES - 1)
    return np.asarray(np.sign(cosines) * np.sqrt(1 - np.maximum(1 - cosines**2, 1e-9) ** power))
