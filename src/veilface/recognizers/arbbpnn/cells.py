"""What the default profile measures in each cell of a grid over the face."""

from functools import cache
from itertools import product

import cv2
import numpy as np

from veilface.core.face import Floats
from veilface.recognizers.arbbpnn.bayes import estimate
from veilface.recognizers.arbbpnn.model import windows_of
from veilface.recognizers.arbbpnn.texture import observations
from veilface.recognizers.arbbpnn.windows import mirrored, shifted

ROWS, COLUMNS = 11, 8
_LAG = 2
_DIRECTIONS = ((0, _LAG), (_LAG, 0), (_LAG, _LAG), (_LAG, -_LAG))
_RING = [offset for offset in product((-_LAG, 0, _LAG), repeat=2) if any(offset)]


def structure(luma: Floats) -> Floats:
    """From Y: the paper's four AR elements, and 32 measures of direction that they lack."""
    level = ((luma - luma.mean()) * (40 / (luma.std() + 1))).astype(np.float32)
    return np.concatenate(
        [
            _pooled(_ar_elements(luma[None])),
            _pooled(directional_autocorrelations(level)),
            _pooled(_brighter_neighbours(_blurred(level, 0.7))),
            np.sqrt(_pooled(_edges(level, 12))),
            np.sqrt(_pooled(_edges(_blurred(level, 1.5), 8))),
        ]
    )


def colouring(channels: Floats) -> Floats:
    """From H, S, Cb and Cr at half size: the paper's 16 AR elements, and the values themselves."""
    chroma = channels[[0, 1, 3, 4]]
    half = (chroma[:, ::2] + chroma[:, 1::2]) / 4
    half = half[..., ::2] + half[..., 1::2]
    return np.concatenate([_pooled(_ar_elements(half)), _pooled(chroma / 32)])


def directional_autocorrelations(plane: Floats) -> Floats:
    """1 less the local variogram in each of four directions, as a share of their mean."""
    padded = mirrored(plane, _LAG)
    gaps = {(y, x): (shifted(padded, y, x, _LAG) - plane) ** 2 for y, x in _RING}
    variograms = np.array([_blurred(gaps[y, x] + gaps[-y, -x], 1) for y, x in _DIRECTIONS])
    return np.asarray(1 - variograms / (variograms.mean(axis=0) + 4))


def _ar_elements(planes: Floats) -> Floats:
    windows = windows_of(planes)
    return observations(windows, estimate(windows))


def _brighter_neighbours(plane: Floats) -> Floats:
    padded = mirrored(plane, _LAG)
    return np.tanh(np.array([shifted(padded, y, x, _LAG) - plane for y, x in _RING]) / 3)


def _edges(plane: Floats, directions: int) -> Floats:
    """The gradient's strength against its surroundings, shared among signed directions."""
    down, right = np.gradient(plane)
    strength = np.hypot(down, right) + 1e-6
    angles = np.arange(directions, dtype=np.float32)[:, None, None] * (2 * np.pi / directions)
    along = np.maximum(np.cos(angles) * (right / strength) + np.sin(angles) * (down / strength), 0)
    return np.asarray(along * along * along * (strength / (_blurred(strength, 3) + 1)))


def _pooled(maps: Floats) -> Floats:
    """Each map's mean in each cell. The cells overlap a little, to forgive a small shift."""
    height, width = maps.shape[1:]
    return (_cells(ROWS, height) @ maps.astype(np.float32) @ _cells(COLUMNS, width).T).ravel()


@cache
def _cells(count: int, length: int) -> Floats:
    spread = cv2.GaussianBlur(np.eye(length, dtype=np.float32), (1, 21), 0, sigmaY=2.5)
    return np.asarray(spread.reshape(count, -1, length).mean(axis=1))


def _blurred(plane: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma), np.float32)
