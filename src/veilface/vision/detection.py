"""Running the YuNet face detector on one canvas."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.vision.models.runtime import Network

GRID = 32  # A canvas's sides are multiples of this.
_STRIDES = (8, 16, 32)
_OVERLAP = 0.3


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Detection:
    confidence: float
    box: Floats  # Two opposite corners.
    landmarks: Floats  # Five points.


class Detector:
    def __init__(self, network: Network) -> None:
        self._network = network

    def detect(self, canvas: Pixels, confidence: float) -> list[Detection]:
        """Every face of at least this confidence, the surest first."""
        scores, boxes, points = (output[0] for output in self._network.run(canvas[None]))
        sure = np.flatnonzero(scores >= confidence)
        if not sure.size:
            return []
        cells = _cells(*canvas.shape[:2])[sure]
        origins, strides = cells[:, :2], cells[:, 2:]
        # Offsets count in strides, and sizes are logarithmic.
        scores, boxes = scores[sure, 0].tolist(), boxes[sure]
        sizes = np.exp(boxes[:, 2:]) * strides
        corners = (origins + boxes[:, :2]) * strides - sizes / 2
        rectangles = np.concatenate([corners, sizes], axis=1).tolist()
        return [
            Detection(
                scores[i],
                np.array([corners[i], corners[i] + sizes[i]]),
                (points[sure[i]].reshape(5, 2) + origins[i]) * strides[i],
            )
            for i in cv2.dnn.NMSBoxes(rectangles, scores, 0, _OVERLAP)
        ]


@lru_cache(maxsize=8)
def _cells(height: int, width: int) -> Floats:
    """The column, row and stride of each of the network's outputs."""
    levels = []
    for stride in _STRIDES:
        rows, columns = np.indices((height // stride, width // stride)).reshape(2, -1)
        levels.append(np.column_stack([columns, rows, np.full(len(rows), stride)]))
    return np.concatenate(levels).astype(np.float64)
