"""Time and space, in the clear and in real galleries of both protected methods."""

import statistics
import time
import timeit
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from veilface.core.errors import SeveralFacesError
from veilface.core.face import Floats
from veilface.core.folders import StrPath
from veilface.core.policy import Purpose
from veilface.experiments.edge_paper.insiders import METHODS, filled, random_faces
from veilface.recognizers.cnn import CnnRecognizer
from veilface.vaults.schemes import scheme_for
from veilface.vision.models.catalogue import load_models

PLAIN = "plaintext"
FINDING, EMBEDDING = COMMON = ("finding the face", "its feature vector")  # Alike in all methods.
MATCHING, WHOLE, ENROLLING = "matching", "photo to decision", "enrolling one more vector"
_ENROLMENTS = 9


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: dict[str, float]  # By stage. Medians, so the first, cold turn does not count.
    template_bytes: int  # On one node.


def costs(photos: Sequence[Path], enrolled: int, models: StrPath | None = None) -> dict[str, Cost]:
    """The methods take turns on each photo, so that a busy machine slows them alike.

    Plaintext is a bare product of floats. A gallery also applies its limits, and audits.
    """
    recognizer = CnnRecognizer(load_models(models))
    templates = random_faces(enrolled, recognizer.dimensions, np.random.default_rng(0))
    plain, threshold = (
        templates.astype(np.float32),
        recognizer.policy.threshold(Purpose.IDENTIFY, enrolled),
    )
    taken: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def search(vector: Floats) -> object:
        return np.flatnonzero(plain @ vector.astype(np.float32) >= threshold)

    def clock(method: str, stage: str, work: Callable[..., Any], *arguments: object) -> Any:
        start = time.perf_counter()
        result = work(*arguments)
        taken[method][stage].append(time.perf_counter() - start)
        return result

    with ExitStack() as stack:
        galleries = {
            m: stack.enter_context(filled(templates, method=m, models=models)) for m in METHODS
        }
        for photo in photos:
            with suppress(SeveralFacesError):  # A gallery does not take the most central one.
                face = clock(PLAIN, FINDING, recognizer.finder.find, photo)
                vector = clock(PLAIN, EMBEDDING, recognizer.embed, face)
                clock(PLAIN, MATCHING, search, vector)
                clock(PLAIN, WHOLE, lambda photo: search(recognizer.describe(photo)), photo)
                for method, gallery in galleries.items():
                    clock(method, MATCHING, gallery.identify_vector, vector)
                    clock(method, WHOLE, gallery.identify, photo)
        sizes = {PLAIN: plain[0].nbytes}
        for method, gallery in galleries.items():
            for number in range(_ENROLMENTS):
                clock(method, ENROLLING, gallery.enroll_vectors, [f"new {number}"], templates[:1])
            scheme = scheme_for(gallery.settings)
            sizes[method] = scheme.rows * np.dtype(scheme.dtype).itemsize
    return {
        method: Cost({stage: statistics.median(t) for stage, t in stages.items()}, sizes[method])
        for method, stages in taken.items()
    }


def embedding_seconds(recognizer: CnnRecognizer) -> float:
    """From an aligned crop to its unit vector. The pixels do not matter to the time."""
    side = recognizer.manifest.size
    crop = np.random.default_rng(0).integers(256, size=(side, side, 3), dtype=np.uint8)
    return statistics.median(
        timeit.repeat(lambda: recognizer.embed_crop(crop), number=1, repeat=51)
    )
