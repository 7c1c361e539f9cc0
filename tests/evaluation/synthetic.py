"""Made-up features, for sets larger than the sample faces, and answers that are known."""

import numpy as np

from veilface.core.errors import NoFaceError
from veilface.core.policy import Policy
from veilface.core.settings import ModelTie
from veilface.evaluation import FaceSet
from veilface.recognizers.vectors import CosineMatcher, normalised


class Lookup:
    """A recognizer for photos that are named after their row. A row of NaN shows no face."""

    policy = Policy(0.5, 0.6, 0.3)
    tie = ModelTie("lookup", "none", "", None)
    learns = False

    def __init__(self, rows):
        self.rows, self.dimensions = rows, rows.shape[1]

    def describe(self, photo, *, central=False, enrolling=False):
        if np.isnan(row := self.rows[int(photo.name)]).any():
            raise NoFaceError("no face was found")
        return row

    def learn(self, features, people):
        return CosineMatcher()


def crowd(people, each, *, noise=1.0, dimensions=32, seed=0):
    """A face set, and its recognizer."""
    random = np.random.default_rng(seed)
    centres = random.normal(size=(people, dimensions)).repeat(each, axis=0)
    rows = normalised(centres + noise * random.normal(size=centres.shape))
    photos = {f"p{n}": [str(n * each + at) for at in range(each)] for n in range(people)}
    return FaceSet.of(photos), Lookup(rows)
