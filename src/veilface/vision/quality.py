"""Refusing faces that cannot be judged. Blurred and washed-out faces resemble each other."""

import cv2
import numpy as np

from veilface.core.errors import PoorQualityError
from veilface.core.face import Face, Floats
from veilface.vision.geometry import TEMPLATE_SIDE

MIN_WIDTH = 54  # Of the crop, in the photo's pixels: 17 between the eyes.
MIN_BRIGHTNESS = 25
MAX_BURNT_OUT = 0.5
MIN_CONTRAST = 6
MIN_SHARPNESS = 0.085
MAX_TURN = 0.45
TILT_RANGE = (0.38, 0.72)
_INNER = np.s_[36:104, 26:86]  # Brows to lips, so that hair and background do not count.


def check_quality(face: Face, *, turning: bool = False) -> None:
    """`turning` says that the person was asked to turn their head."""
    crop = cv2.resize(face.crop, (TEMPLATE_SIDE, TEMPLATE_SIDE), interpolation=cv2.INTER_AREA)
    grey = cv2.cvtColor(crop[_INNER], cv2.COLOR_RGB2GRAY).astype(np.float32)
    mean, deviation = (value.item() for value in cv2.meanStdDev(grey))
    tilt, turn = nose_offset(face.landmarks)
    if face.width < MIN_WIDTH:
        problem = "too small; come closer, or use a larger picture"
    elif mean < MIN_BRIGHTNESS:
        problem = "too dark; add light in front of it"
    elif np.count_nonzero(grey >= 250) > MAX_BURNT_OUT * grey.size:
        problem = "overexposed; use less light, or no flash"
    elif deviation < MIN_CONTRAST:
        problem = "washed out; clean the lens, and avoid light from behind"
    elif sharpness(grey) < MIN_SHARPNESS:
        problem = "blurred; hold still, and check the focus"
    elif abs(turn) > MAX_TURN and not turning:
        problem = "turned away; look straight at the camera"
    elif not TILT_RANGE[0] <= tilt <= TILT_RANGE[1]:
        problem = "tilted too far up or down; hold the camera at eye level"
    else:
        return
    raise PoorQualityError(f"the face is {problem}")


def nose_offset(landmarks: Floats) -> tuple[float, float]:
    """How far the nose lies along the line from the eyes to the mouth, and how far beside it."""
    left_eye, right_eye, nose, left_lip, right_lip = (landmarks @ (1, 1j)).tolist()
    eyes, mouth = (left_eye + right_eye) / 2, (left_lip + right_lip) / 2
    offset = (nose - eyes) / (mouth - eyes or 1e-9)
    return offset.real, offset.imag


def sharpness(grey: Floats) -> float:
    """Fine detail against coarse, in the direction that has least, which also catches motion."""
    smooth = np.asarray(cv2.GaussianBlur(grey, (0, 0), 1), np.float32)  # Noise is not detail.
    height, width = smooth.shape

    def shifted(x: int, y: int) -> Floats:
        return smooth[2 + y : height - 2 + y, 2 + x : width - 2 + x]

    twice = 2 * shifted(0, 0)
    fine = min(
        cv2.norm(shifted(x, y) + shifted(-x, -y), twice, cv2.NORM_L1) / (x * x + y * y) ** 0.75
        for x, y in ((2, 0), (0, 2), (2, 2), (2, -2))
    )
    coarse = cv2.norm(smooth, cv2.blur(smooth, (21, 21)), cv2.NORM_L1)
    return float((fine / twice.size) / max(coarse / smooth.size, 1e-9))
