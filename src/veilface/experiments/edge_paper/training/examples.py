"""The faces that a network learns from, and those of the people who are held out."""

import hashlib
from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np

from veilface.bulk.parallel import Progress, each_photo, with_progress
from veilface.core.errors import PhotoError
from veilface.core.face import Floats, Pixels
from veilface.core.records import Skipped
from veilface.evaluation.facesets import FaceSet, Ints
from veilface.evaluation.features import TooFewError
from veilface.experiments.edge_paper.training.blending import blend
from veilface.recognizers.cnn import CnnRecognizer
from veilface.vision.faces import FaceFinder
from veilface.vision.geometry import TEMPLATE_SIDE

SIDE = TEMPLATE_SIDE // 2
FEWEST_PEOPLE = 6


class Examples(NamedTuple):
    crops: list[Pixels]
    people: Ints  # Numbered from 0.


class Found(NamedTuple):
    training: Examples
    held_out: Examples
    held_out_photos: FaceSet
    skipped: list[Skipped]


def find_examples(faces: FaceSet, finder: FaceFinder, seed: int, progress: Progress) -> Found:
    """Some people are held out, to watch the training and to set the thresholds."""
    crops, skipped = dict[int, Pixels](), list(faces.skipped)
    find = partial(finder.find, central=faces.central)
    for index, result in enumerate(with_progress(find, faces.photos, progress)):
        if isinstance(result, PhotoError):
            skipped.append(Skipped(faces.label(index), result.reason, result.problem))
        else:
            crops[index] = result.crop

    usable = np.array(list(crops), np.intp)
    people = np.unique(faces.people[usable])
    if len(people) < FEWEST_PEOPLE:
        first = "".join(f"; {s.photo}: {s.message}" for s in skipped[:1])
        raise TooFewError(
            f"training takes usable photos of {FEWEST_PEOPLE} people, and works with thousands; "
            f"there are {len(people)}{first}"
        )
    count = _held_out(len(people))
    held = np.isin(faces.people[usable], np.random.default_rng(seed).permutation(people)[:count])
    training, held_out = (
        Examples([crops[i] for i in part], np.unique(faces.people[part], return_inverse=True)[1])
        for part in (usable[~held], usable[held])
    )
    return Found(training, held_out, faces.only(usable[held]), skipped)


def _held_out(people: int) -> int:
    """A tenth, up to 500. A small set gives up a third, but from 4 to 10."""
    return min(max(round(people / 10), min(people // 3, 10), 4), 500)


def digest(faces: FaceSet) -> str:
    """Tells one set of photos from another by their names, and gives no name away."""
    labels = "\n".join(map(faces.label, range(len(faces.photos))))
    return hashlib.sha256(labels.encode(errors="backslashreplace")).hexdigest()


def halved(crop: Pixels) -> Pixels:
    return np.asarray(cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA))


def taught(
    crops: Sequence[Pixels], blends: int, teacher: CnnRecognizer, seed: int, progress: Progress
) -> tuple[Pixels, Floats]:
    """The faces and then that many blends of them, halved, and the teacher's vector for each."""
    random, total = np.random.default_rng(seed), len(crops) + blends
    faces = np.empty((total, SIDE, SIDE, 3), np.uint8)
    vectors = np.empty((total, teacher.dimensions), np.float32)
    everyone = chain(crops, (blend(crops, random) for _ in range(blends)))
    labelled = each_photo(lambda crop: (halved(crop), teacher.embed_crop(crop)), everyone)
    for index, result in enumerate(labelled):
        if isinstance(result, PhotoError):
            raise result
        faces[index], vectors[index] = result
        progress(index + 1, total)
    return faces, vectors
