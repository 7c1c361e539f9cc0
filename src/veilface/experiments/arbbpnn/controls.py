"""Simple descriptors that the method should beat. Each row is a unit vector of rooted counts."""

import cv2
import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.recognizers.arbbpnn.channels import luma_of, to_channels, without_false_colour
from veilface.recognizers.arbbpnn.histograms import rooted
from veilface.recognizers.arbbpnn.windows import mirrored, shifted

_RING = ((-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1))
_UNIFORM = np.array(
    [(code ^ (code >> 1 | (code & 1) << 7)).bit_count() <= 2 for code in range(256)]
)
_PATTERNS = np.where(_UNIFORM, _UNIFORM.cumsum(), 0)  # The 58 uniform ones, and 0 for the rest.


def histogram(crop: Pixels) -> Floats:
    """16x8x8 bins of hue, saturation and value; or for grey, 64 of brightness."""
    if (grey := without_false_colour(crop)).shape[2] == 1:
        return rooted(np.bincount(grey.ravel() // 4, minlength=1024).astype(np.float32))
    hsv = cv2.cvtColor(crop, cv2.COLOR_RGB2HSV)
    counts = cv2.calcHist([hsv], [0, 1, 2], None, [16, 8, 8], [0, 180, 0, 256, 0, 256])
    return rooted(np.asarray(counts, np.float32))


def corners(crop: Pixels) -> Floats:
    """The histogram of the four corners alone, 4% of the picture: no face is in them."""
    rows, columns = (np.r_[: side // 10, -(side // 10) : 0] for side in crop.shape[:2])
    return histogram(crop[np.ix_(rows, columns)])


def local_binary_patterns(crop: Pixels) -> Floats:
    """Uniform patterns of eight neighbours, counted in a 4x4 grid."""
    luma = luma_of(to_channels(crop))
    padded = mirrored(luma)
    codes = sum((shifted(padded, *offset) >= luma) << bit for bit, offset in enumerate(_RING))
    row, column = np.indices(luma.shape)
    cells = 4 * row // luma.shape[0] * 4 + 4 * column // luma.shape[1]
    counts = np.bincount((cells * 59 + _PATTERNS[codes]).ravel(), minlength=16 * 59)
    return rooted(counts.astype(np.float32))
