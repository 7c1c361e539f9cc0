"""A face as vision hands it to a recognizer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]  # (height, width, 3), RGB.
Floats = NDArray[np.floating]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Face:
    """It prints as nothing but its address, so no log can show it."""

    crop: Pixels  # Aligned, and square.
    landmarks: Floats  # In the crop, scaled to a side of 112: eyes, nose, mouth corners.
    width: float  # How many of the photo's pixels the crop spans.
