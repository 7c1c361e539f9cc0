"""Every face in a picture, for callers that want more than the one that dominates."""

import cv2
import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.vision.detection import Detection, Detector
from veilface.vision.locating import look

_SIDES = (320, 1280)  # The detector misses faces that are very large or very small for a look.
_OVERLAP = 0.3
_MARGIN = 0.4  # Of a face's size, on each side.


def every_face(detector: Detector, pixels: Pixels, confidence: float) -> list[Detection]:
    """The upright faces, largest first, with their boxes inside the picture."""
    scales = {min(side / max(pixels.shape[:2]), 1) for side in _SIDES}
    found = [face for scale in sorted(scales) for face in look(detector, pixels, scale)]
    rectangles = [[*face.box[0], *(face.box[1] - face.box[0])] for face in found]
    kept = cv2.dnn.NMSBoxes(rectangles, [face.confidence for face in found], confidence, _OVERLAP)
    faces = [
        Detection(face.confidence, face.box.clip(0, pixels.shape[1::-1]).round(), face.landmarks)
        for face in (found[index] for index in kept)
    ]
    return sorted(faces, key=lambda face: -(face.box[1] - face.box[0]).prod())


def alone(pixels: Pixels, face: Detection, crowd: list[Detection]) -> Pixels:
    """A cutting around one face, with its neighbours painted out: none can answer for it."""
    margin = _MARGIN * (face.box[1] - face.box[0])
    corner = (face.box[0] - margin).clip(0).round()
    around = pixels[_span(np.array([corner, face.box[1] + margin]))]
    cutting = around.copy()
    for other in crowd:
        cutting[_span(other.box - corner)] = 128
    own = _span(face.box - corner)
    cutting[own] = around[own]
    return cutting


def _span(box: Floats) -> tuple[slice, slice]:
    (left, top), (right, bottom) = box.clip(0).astype(int)
    return slice(top, bottom), slice(left, right)
