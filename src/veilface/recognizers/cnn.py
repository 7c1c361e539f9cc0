"""Templates from a convolutional network: unit vectors, compared by cosine."""

from collections.abc import Sequence

import cv2
import numpy as np

from veilface.core.errors import ModelError
from veilface.core.face import Face, Floats, Pixels
from veilface.core.settings import ModelTie
from veilface.recognizers.vectors import CosineMatcher, normalised
from veilface.vision.detection import Detector
from veilface.vision.faces import FaceFinder
from veilface.vision.models.catalogue import SFACE, Models
from veilface.vision.reading import Photo


class CnnRecognizer:
    learns = False

    def __init__(self, models: Models) -> None:
        self.manifest = models.manifest
        self.policy = models.manifest.policy
        self.dimensions = models.manifest.dimensions
        self.finder = FaceFinder(Detector(models.detector), models.manifest.size)
        self._models = models

    @property
    def tie(self) -> ModelTie:
        source, manifest = self._models.source, self.manifest
        return ModelTie(
            manifest.name, manifest.licence, manifest.fingerprint, str(source) if source else None
        )

    def describe(self, photo: Photo, *, central: bool = False, enrolling: bool = False) -> Floats:
        """An enrolment averages the face with its mirror image, which steadies the template."""
        face = self.finder.find(photo, central=central)
        if not enrolling:
            return self.embed(face)
        mirrored = np.ascontiguousarray(face.crop[:, ::-1])
        return normalised(self.embed(face) + self.embed_crop(mirrored))

    def learn(self, features: Floats, people: Sequence[int]) -> CosineMatcher:
        return CosineMatcher()

    def embed(self, face: Face) -> Floats:
        return self.embed_crop(face.crop)

    def embed_crop(self, crop: Pixels) -> Floats:
        manifest = self.manifest
        if manifest is SFACE and not self._models.embedder.on_gpu:  # Its tuned graph takes bytes.
            output = self._models.embedder.run(cv2.cvtColor(crop, cv2.COLOR_RGB2RGBA)[None])[0]
        else:
            ordered = crop[None] if manifest.channels == "RGB" else crop[None, ..., ::-1]
            arranged = ordered.transpose(0, 3, 1, 2) if manifest.layout == "NCHW" else ordered
            scaled = (arranged.astype(np.float32, order="C") - manifest.mean) / manifest.std
            output = self._models.embedder.run(scaled)[0]
        vector = np.asarray(output, np.float64).ravel()
        if len(vector) != manifest.dimensions:
            raise ModelError(
                f"{manifest.file} gives {len(vector)} values, "
                f"but its manifest says {manifest.dimensions}"
            )
        length = float(np.linalg.norm(vector))
        if not 0 < length < np.inf:
            raise ModelError(f"{manifest.file} gave no usable vector; check its manifest")
        return vector / length
