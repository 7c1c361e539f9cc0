"""What one frame of video shows of one face: who, and how far turned."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from veilface.core.errors import NoFaceError, PhotoError, PoorQualityError, SeveralFacesError
from veilface.core.face import Face, Floats, Pixels
from veilface.vision.faces import FaceFinder
from veilface.vision.geometry import TEMPLATE
from veilface.vision.quality import check_quality
from veilface.vision.relief import sketch_of

_CORNERS, _NOSE = [0, 1, 3, 4], 2  # The eyes and the ends of the mouth lie nearly in one plane.


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Glimpse:
    vector: Floats
    turn: float  # Positive towards the person's own left.
    place: Floats  # The landmarks, in the frame.
    frame: Pixels
    sketch: bytes  # For measuring relief.


def glimpse(
    finder: FaceFinder, embed: Callable[[Face], Floats], frame: Pixels, last: Floats | None = None
) -> Glimpse | PhotoError:
    """An unusable frame is nothing unusual, so its error is returned."""
    try:
        face, place = finder.follow(frame, last)
        check_quality(face, turning=True)
    except (NoFaceError, SeveralFacesError, PoorQualityError) as error:
        return error.with_traceback(None)  # Or it would keep the frame alive.
    sketch = sketch_of(face.crop, _undoing(face.landmarks))
    return Glimpse(embed(face), turn_of(face.landmarks), place, frame, sketch)


def turn_of(landmarks: Floats) -> float:
    """How far the nose lies to one side, in eye distances, once perspective is undone.

    A homography undoes any view of a plane, so a flat picture keeps this however it is held.
    A real nose stands out of the plane, and moves by about 0.27 in a turn of 30 degrees.
    """
    nose = cv2.perspectiveTransform(landmarks[None, None, _NOSE], _undoing(landmarks))[0, 0]
    return float((nose[0] - TEMPLATE[_NOSE, 0]) / (TEMPLATE[1, 0] - TEMPLATE[0, 0]))


def _undoing(landmarks: Floats) -> Floats:
    corners, targets = (points[_CORNERS].astype(np.float32) for points in (landmarks, TEMPLATE))
    return np.asarray(cv2.getPerspectiveTransform(corners, targets), np.float64)
