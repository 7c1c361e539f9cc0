"""The picture that is described: an aligned face, or a ready crop taken on trust."""

import cv2
import numpy as np

from veilface.core.errors import NoFaceError, PoorQualityError
from veilface.core.face import Pixels
from veilface.recognizers.arbbpnn.channels import HEIGHT, WIDTH
from veilface.vision import reading
from veilface.vision.quality import MAX_BURNT_OUT, MIN_CONTRAST, MIN_WIDTH
from veilface.vision.reading import Photo

_LONGEST = 256  # A larger crop is reduced before it is denoised.
_MAX_ASPECT = 2
_MIN_CORRELATION = 0.7  # Between neighbouring pixels. Faces have 0.9 and more, and noise has 0.


def face_region(aligned: Pixels) -> Pixels:
    """The middle of an aligned 112x112 face, in the canvas's proportions."""
    return np.ascontiguousarray(aligned[2:, 16:96])


def ready_crop(photo: Photo) -> Pixels:
    """The whole picture. What cannot be a face is refused, but nothing checks that it is one."""
    with reading.naming(photo):
        pixels = reading.decode(reading.load(photo), _LONGEST)[0]
        _check(pixels)
    height, width = pixels.shape[:2]
    scale = min(_LONGEST / max(height, width), 1)
    return _resized(pixels, round(width * scale), round(height * scale))


def _check(pixels: Pixels) -> None:
    shorter, longer = sorted(pixels.shape[:2])
    if longer > _MAX_ASPECT * shorter:
        raise NoFaceError("the picture is too long and narrow to be a face; crop it to the head")
    if longer < MIN_WIDTH:
        raise PoorQualityError(f"the crop is too small; it needs {MIN_WIDTH} pixels on one side")
    grey = _resized(pixels, WIDTH, HEIGHT).mean(axis=2)
    if grey.std() < MIN_CONTRAST:
        raise NoFaceError("the picture is blank, or nearly so")
    if np.mean((grey <= 5) | (grey >= 250)) > MAX_BURNT_OUT:
        raise PoorQualityError("most of the picture is pure black or white; change the light")
    if np.diff(grey).var() > 2 * (1 - _MIN_CORRELATION) * grey.var():
        raise NoFaceError("the picture is noise or a fine pattern, and not a face")


def _resized(pixels: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.uint8)
