"""Faces of people who do not exist. A teacher can label any face, so these multiply a small set."""

from collections.abc import Sequence

import cv2
import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.vision.geometry import TEMPLATE_SIDE

_PARENTS = 3
_REGIONS = 4  # Along each side. Each takes after another parent.
_KNOTS, _STRETCH = 5, 2.0  # Along each side, and how many pixels each typically moves.
_PLACES = np.meshgrid(*[np.arange(TEMPLATE_SIDE, dtype=np.float32)] * 2)


def blend(crops: Sequence[Pixels], random: np.random.Generator) -> Pixels:
    """Join regions of a few aligned faces without seams, and change the proportions."""
    shares = np.exp(2 * _smooth(random.normal(size=(_REGIONS, _REGIONS, _PARENTS))))
    shares /= shares.sum(axis=2, keepdims=True)
    face = np.zeros((TEMPLATE_SIDE, TEMPLATE_SIDE, 3), np.float32)
    for parent, index in enumerate(random.integers(len(crops), size=_PARENTS)):
        face += shares[..., parent, None] * crops[index][:, :: random.choice((1, -1))]
    x, y = (axis + _smooth(random.normal(0, _STRETCH, (_KNOTS, _KNOTS))) for axis in _PLACES)
    warped = cv2.remap(face, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(cv2.convertScaleAbs(warped), np.uint8)


def _smooth(knots: Floats) -> Floats:
    size = (TEMPLATE_SIDE, TEMPLATE_SIDE)
    return np.asarray(cv2.resize(knots.astype(np.float32), size, interpolation=cv2.INTER_CUBIC))
