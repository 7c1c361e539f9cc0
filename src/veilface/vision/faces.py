"""From a photo to one aligned face that is good enough to judge."""

from veilface.core.errors import NoFaceError
from veilface.core.face import Face, Floats, Pixels
from veilface.vision import reading
from veilface.vision.detection import Detector
from veilface.vision.geometry import TEMPLATE, TEMPLATE_SIDE, carry, cut, fit, scale_of
from veilface.vision.locating import follow, locate
from veilface.vision.quality import check_quality
from veilface.vision.reading import Photo

_FIRST_DECODE = 960  # Pixels along the longer side. Enough unless the face is small.


class FaceFinder:
    def __init__(self, detector: Detector, side: int = TEMPLATE_SIDE) -> None:
        self._detector = detector
        self._side = side

    def find(self, photo: Photo, *, central: bool = False) -> Face:
        """With `central`, take the face nearest the middle instead of asking one to dominate."""
        with reading.naming(photo):
            face = self._find(reading.load(photo), central)
            check_quality(face)
        return face

    def follow(self, frame: Pixels, last: Floats | None = None) -> tuple[Face, Floats]:
        """The face in a frame of video, unchecked, and where it is: the next frame's `last`."""
        landmarks = follow(self._detector, frame, last)
        return self._align(frame, landmarks), landmarks

    def _find(self, source: reading.Source, central: bool) -> Face:
        pixels, reduction = reading.decode(source, _FIRST_DECODE)
        tried = 0
        try:
            face = self._align(pixels, locate(self._detector, pixels, central=central))
            if reduction == 1 or face.width >= self._side:
                return face
        except NoFaceError:
            if reduction == 1:
                raise
            tried = max(pixels.shape[:2])
        pixels, _ = reading.decode(source)
        return self._align(pixels, locate(self._detector, pixels, central=central, tried=tried))

    def _align(self, pixels: Pixels, landmarks: Floats) -> Face:
        matrix = fit(landmarks, TEMPLATE)
        crop = cut(pixels, matrix * (self._side / TEMPLATE_SIDE), self._side, self._side)
        return Face(crop, carry(matrix, landmarks), TEMPLATE_SIDE / scale_of(matrix))
