"""Similarity transforms, as 2x3 matrices, and cutting pictures with them."""

import cv2
import numpy as np

from veilface.core.face import Floats, Pixels

# Where ArcFace-type embedders expect the eyes, the nose and the mouth corners.
TEMPLATE_SIDE = 112
TEMPLATE = np.array(
    [
        (38.2946, 51.6963),
        (73.5318, 51.5014),
        (56.0252, 71.7366),
        (41.5493, 92.3655),
        (70.7299, 92.2041),
    ]
)


def fit(points: Floats, targets: Floats) -> Floats:
    """The rotation, scale and shift that best carry points onto targets, by least squares."""
    z, w = points @ (1, 1j), targets @ (1, 1j)
    centre = z.mean()
    factor = np.vdot(z - centre, w) / max(np.vdot(z - centre, z - centre).real, 1e-9)
    return similarity(factor, w.mean() - factor * centre)


def similarity(factor: complex, shift: complex) -> Floats:
    """The matrix of z -> factor * z + shift, where the point (x, y) is x + iy."""
    return np.array(
        [[factor.real, -factor.imag, shift.real], [factor.imag, factor.real, shift.imag]]
    )


def scale_of(matrix: Floats) -> float:
    return float(np.hypot(matrix[0, 0], matrix[1, 0]))


def carry(matrix: Floats, points: Floats) -> Floats:
    return points @ matrix[:, :2].T + matrix[:, 2]


def carry_back(matrix: Floats, points: Floats) -> Floats:
    return carry(np.asarray(cv2.invertAffineTransform(matrix), np.float64), points)


def cut(pixels: Pixels, matrix: Floats, width: int, height: int) -> Pixels:
    """Warp onto a black canvas. A large source is averaged down first, or it would alias."""
    if scale_of(matrix) <= 0.5:
        corners = carry_back(matrix, np.array([(0, 0), (width, 0), (0, height), (width, height)]))
        left, top = np.maximum(corners.min(axis=0), 0).astype(int)
        right, bottom = np.maximum(corners.max(axis=0) + 1, 0).astype(int)
        pixels = pixels[top:bottom, left:right]
        matrix = np.column_stack([matrix[:, :2], carry(matrix, np.array([left, top]))])
    while scale_of(matrix) <= 0.5 and min(pixels.shape[:2]) > 1:  # Halving is OpenCV's fast path.
        rows, columns = pixels.shape[0] // 2, pixels.shape[1] // 2
        even = pixels[: 2 * rows, : 2 * columns]
        pixels = np.asarray(cv2.resize(even, (columns, rows), interpolation=cv2.INTER_AREA))
        matrix = np.column_stack([2 * matrix[:, :2], carry(matrix, np.array([0.5, 0.5]))])
    if not pixels.size:
        return np.zeros((height, width, 3), np.uint8)
    return np.asarray(cv2.warpAffine(pixels, matrix, (width, height)))
