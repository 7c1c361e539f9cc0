"""Naming a face in the discriminant space, with a score that lets strangers be refused."""

from collections.abc import Sequence

import numpy as np

from veilface.core.errors import NotReadyError
from veilface.core.face import Floats
from veilface.recognizers.cipher_lda.lda import class_means, paper_lda, recommended_lda

TREES = 100
_ENOUGH_AXES = 20


class LdaMatcher:
    """A probe is named by the forest, or by the nearest class mean, and scored for that name."""

    def __init__(self, images: Floats, people: Sequence[int], *, paper: bool, seed: int) -> None:
        self._people, labels = np.unique(people, return_inverse=True)
        if not 2 <= len(self._people) < len(images):
            raise NotReadyError("LDA needs two people or more, and several photos of some of them")
        self._project = (paper_lda if paper else recommended_lda)(images, labels)
        points = self._project(images)
        if not points.size:
            raise NotReadyError("LDA needs different photos of each person, not copies of one")
        self._means = _unit(class_means(points, labels))
        # Scores take equal spread along every axis, or one, such as the camera, would rule them.
        self._spread = np.maximum(points.std(axis=0), 1e-30)
        self._forest = None
        if paper:
            from sklearn.ensemble import RandomForestClassifier

            self._forest = RandomForestClassifier(TREES, random_state=seed).fit(points, labels)

    def name(self, probes: Floats) -> Floats:
        """The likeliest person for each probe, however unlikely."""
        points = self._project(probes)
        if self._forest is None:
            return np.asarray(self._people[(points @ self._means.T).argmax(axis=1)])
        return np.asarray(self._people[self._forest.predict(points)])

    def template(self, features: Floats, person: int | None = None) -> Floats:
        """The direction of the mean, followed by the person's label if LDA was trained on them."""
        label = person if person is not None and person in self._people else np.nan
        return np.append(self._direction(features.mean(axis=0)), label)

    def scores(self, probes: Floats, templates: Floats) -> Floats:
        directions, labels = templates[:, :-1], templates[:, -1]
        scores = _comparable(self._direction(probes) @ directions.T, directions.shape[1])
        unnamed = (self.name(probes)[:, None] != labels) & ~np.isnan(labels)
        return np.where(unnamed, (scores - 1) / 2, scores)  # In order, but below every threshold.

    def _direction(self, images: Floats) -> Floats:
        return _unit(self._project(images) / self._spread)


def _unit(points: Floats) -> Floats:
    return np.asarray(points / np.maximum(np.linalg.norm(points, axis=-1, keepdims=True), 1e-30))


def _comparable(cosines: Floats, axes: int) -> Floats:
    """Among few people the space is small, and high cosines come by chance.

    Give the cosine that is as unlikely with 20 axes: (1 - cos^2)^(axes - 1) measures that.
    """
    if axes >= _ENOUGH_AXES:
        return cosines
    power = max(axes - 1, 0.01) / (_ENOUGH_AXES - 1)
    return np.asarray(np.sign(cosines) * np.sqrt(1 - np.maximum(1 - cosines**2, 1e-9) ** power))
