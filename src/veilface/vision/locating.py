"""Finding the one face that a picture is of."""

from typing import NamedTuple

import numpy as np

from veilface.core.errors import NoFaceError, SeveralFacesError
from veilface.core.face import Floats, Pixels
from veilface.vision.detection import GRID, Detection, Detector
from veilface.vision.geometry import TEMPLATE, TEMPLATE_SIDE, carry_back, cut, fit, similarity

_SIDES = (128, 320, 640, 1280, 2560)  # The picture's longer side at each look. Small is fast.
_QUARTER_TURNS = (0, 1, 3, 2)
_Looks = dict[int, tuple[int, ...]]  # The turns to try at each side.
_IN_A_PHOTO: _Looks = dict.fromkeys(_SIDES, _QUARTER_TURNS) | {_SIDES[-1]: (0,)}  # That is slow.
_IN_A_FRAME: _Looks = dict.fromkeys(_SIDES[:3], (0,))  # Most frames are empty, and must be quick.
# A look counts once its largest face is this wide, so that it cannot have missed a rival.
_CLEAR_WIDTH = 22

# The detector's confidence. It gives an upside-down face up to 0.91, with wrong landmarks.
_ANY_FACE, _CONFIRMED, _LIKELY, _SURE = 0.6, 0.7, 0.85, 0.915

_CLOSE_SIDE, _CLOSE_SCALE = 96, 0.72
_CLOSE_TEMPLATE = (TEMPLATE - TEMPLATE_SIDE / 2) * _CLOSE_SCALE + _CLOSE_SIDE / 2
_CLOSER_LOOKS, _LEVEL = 3, 0.07  # The slope of the eyes that counts as level.

# To dominate, a face needs these multiples of every other face's area and prominence.
_LARGER, _MORE_PROMINENT = 1.2, 1.7
_DARK = 24


class _Sighting(NamedTuple):
    confidence: float
    landmarks: Floats
    dominant: bool


def locate(detector: Detector, pixels: Pixels, *, central: bool = False, tried: int = 0) -> Floats:
    """Return the landmarks of the dominant face, or with `central`, of the most central one.

    `tried` is the longer side of a smaller copy in which there was none.
    """
    looks = {side: turns for side, turns in _IN_A_PHOTO.items() if side > tried}
    return _landmarks(_best_sighting(detector, pixels, central, looks), pixels)


def follow(detector: Detector, pixels: Pixels, last: Floats | None) -> Floats:
    """In an upright frame: the face that was `last` at these landmarks, or the dominant one."""
    if last is not None and (closer := _look_closer(detector, pixels, last)):
        return closer.landmarks
    return _landmarks(_best_sighting(detector, pixels, False, _IN_A_FRAME), pixels)


def _landmarks(best: _Sighting | None, pixels: Pixels) -> Floats:
    if best is None:
        if pixels.mean() < _DARK:
            raise NoFaceError("no face was found, and the picture is dark; add light")
        raise NoFaceError("no face was found; face the camera, and come closer")
    if not best.dominant:
        raise SeveralFacesError(
            "there are several faces and none clearly dominates; "
            "show one person, or crop the picture"
        )
    return best.landmarks


def _best_sighting(
    detector: Detector, pixels: Pixels, central: bool, looks: _Looks
) -> _Sighting | None:
    best = None
    longer = max(pixels.shape[:2])
    for side, turns in looks.items():
        scale, last = min(side / longer, 1), side >= longer or side == max(looks)
        for turn in turns:
            faces = look(detector, pixels, scale * 1j**turn)
            widest = max((min(face.box[1] - face.box[0]) for face in faces), default=0)
            if not faces or (widest * scale < _CLEAR_WIDTH and not last):
                right_way_up = faces and faces[0].confidence >= _LIKELY
                if not last and (right_way_up or (side == _SIDES[0] and best is None)):
                    break  # A larger look is more promising than another turn.
                continue
            face, dominant = _choose(faces, pixels, central)
            if closer := _look_closer(detector, pixels, face.landmarks):
                # Both count: at a wrong turn, a look may see one face and miss its rivals.
                confidence = (face.confidence + closer.confidence) / 2
                if best is None or confidence > best.confidence:
                    best = _Sighting(confidence, closer.landmarks, dominant)
                if confidence >= _SURE:
                    return best
        else:
            if last or (best and best.confidence >= _LIKELY):
                break
    return best


def look(detector: Detector, pixels: Pixels, factor: complex) -> list[Detection]:
    """Detect in the picture scaled and turned by `factor`; answer in the picture's coordinates."""
    diagonal = complex(pixels.shape[1] - 1, pixels.shape[0] - 1) * factor
    width, height = (GRID * (int(abs(span)) // GRID + 1) for span in (diagonal.real, diagonal.imag))
    matrix = similarity(factor, (complex(width - 1, height - 1) - diagonal) / 2)
    faces = detector.detect(cut(pixels, matrix, width, height), _ANY_FACE)
    return [_carried_back(matrix, face) for face in faces]


def _carried_back(matrix: Floats, face: Detection) -> Detection:
    points = carry_back(matrix, np.concatenate([face.box, face.landmarks]))
    return Detection(face.confidence, np.sort(points[:2], axis=0), points[2:])


def _choose(faces: list[Detection], pixels: Pixels, central: bool) -> tuple[Detection, bool]:
    """The most prominent face, and whether it clearly outdoes all others."""
    if len(faces) == 1:
        return faces[0], True
    size = np.array(pixels.shape[1::-1])
    visible = np.array([face.box for face in faces]).clip(0, size)
    areas = (visible[:, 1] - visible[:, 0]).prod(axis=1)
    off_centre = np.linalg.norm(visible.mean(axis=1) - size / 2, axis=1) / np.linalg.norm(size / 2)
    if central:
        return faces[off_centre.argmin()], True
    prominence = areas * (1 - off_centre)
    first = prominence.argmax()
    outdone = (areas[first] >= _LARGER * areas) & (
        prominence[first] >= _MORE_PROMINENT * prominence
    )
    return faces[first], outdone.sum() == len(faces) - 1


def _look_closer(detector: Detector, pixels: Pixels, landmarks: Floats) -> Detection | None:
    """Detect again with the face upright and at a fixed size, which places landmarks better.

    The detector understates a lean, so this is repeated while some of it is left.
    """
    nose = _CLOSE_TEMPLATE[2]
    for _ in range(_CLOSER_LOOKS):
        matrix = fit(landmarks, _CLOSE_TEMPLATE)
        found = detector.detect(cut(pixels, matrix, _CLOSE_SIDE, _CLOSE_SIDE), _CONFIRMED)
        closer = next((f for f in found if ((f.box[0] < nose) & (nose < f.box[1])).all()), None)
        if closer is None:
            return None
        face = _carried_back(matrix, closer)
        landmarks = face.landmarks
        across, down = closer.landmarks[1] - closer.landmarks[0]
        if abs(down) < _LEVEL * across:
            break
    return face
