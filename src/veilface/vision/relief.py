"""Whether a nose stands out of a face, judged from a view ahead and a turned one.

Paper that is curled or folded about an upright axis stays straight from top to bottom, so a turn
carries each column of it onto a straight line. A real nose moves further than the bridge above it
and the lips below. One view is laid on the other by a warp that can do whatever such paper can, and
one thing more: push the nose sideways. How far it has to push is the relief.
"""

import cv2
import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.vision.geometry import TEMPLATE, TEMPLATE_SIDE

# Lengths are in a sketch's pixels, each two of the template's.
_SIDE = TEMPLATE_SIDE // 2
_EYES = float(TEMPLATE[1, 0] - TEMPLATE[0, 0]) / 2
_MIDDLE, _NOSE = (_SIDE - 1) / 2, 34
_BLURS, _ROUNDS = (1.5, 1.0, 0.7), 5  # From coarse to fine.
_STARTS = ((0.6, 0.0), (0.3, 0.8))  # Shares of the turn, first put down to a fold and to the nose.
_OUTLIER = 0.3  # A difference beyond this counts for less: a glint, or a part that is hidden.
_ALIKE = 0.6  # Views that correlate less were not brought together, and show no relief.
_STIFFNESS, _PULL, _DAMPING, _STRIDE = 0.1, 0.03, 0.2, 1.5

# The points compared: brows to lips, without the cheek that a turn to the left hides.
_X, _Y = (axis.ravel() for axis in np.meshgrid(np.arange(16.0, 33), np.arange(19.0, 52)))


def _warp() -> tuple[Floats, Floats, Floats]:
    """How each parameter moves each point across and down, and the cost of kinks. 0 is the nose."""

    def tents(count: int) -> Floats:
        knots = np.linspace(_X.min(), _X.max(), count)
        return np.array([np.interp(_X, knots, one) for one in np.eye(count)])

    height = (_Y - _NOSE) / 16
    nose = np.exp(-(((_X - _MIDDLE) / 3.5) ** 2 + ((_Y - _NOSE) / 3.5) ** 2) / 2)
    across = [nose[None], tents(11), tents(11) * height]
    down = [tents(5), tents(5) * height, height[None] ** 2]
    sizes = [len(group) for group in across + down]
    groups = np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])
    kinks = np.vstack([np.diff(group, 2, axis=0) for group in groups])
    moves = np.vstack(across + down).T
    sideways = np.arange(sum(sizes)) < sum(sizes[: len(across)])
    cost = _STIFFNESS * kinks.T @ kinks + _PULL * np.eye(sum(sizes))
    return moves * sideways, moves * ~sideways, cost


_ACROSS, _DOWN, _COST = _warp()


def sketch_of(crop: Pixels, undo: Floats) -> bytes:
    """A small grey picture of the face, with its perspective undone by the homography `undo`."""
    size = (TEMPLATE_SIDE, TEMPLATE_SIDE)
    grey = cv2.resize(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    square = cv2.warpPerspective(grey, undo, size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.resize(square, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).tobytes()


def relief(ahead: bytes, turned: bytes, turn: float) -> float:
    """How much further than paper the nose went, in eye distances, between two sketches."""
    views = [np.frombuffer(s, np.uint8).reshape(_SIDE, _SIDE) for s in (ahead, turned)]
    first, second = (view if turn > 0 else view[:, ::-1] for view in views)
    levels = []
    for blur in _BLURS:
        wanted, detail = _sample(_detail(first, blur), _X, _Y)[:, 0], _detail(second, blur)
        levels.append((wanted, np.dstack([detail, *np.gradient(detail)])))
    shift = abs(turn) * _EYES
    alike, push = max(_fit(levels, fold * shift, nose * shift) for fold, nose in _STARTS)
    return push / _EYES if alike > _ALIKE else 0.0


def _fit(levels: list[tuple[Floats, Floats]], fold: float, nose: float) -> tuple[float, float]:
    """How well the views correlate after reweighted Gauss-Newton, and the push on the nose."""
    start = _X + fold * np.maximum(1 - abs(_X - _MIDDLE) / 9, -0.3)
    warp = np.zeros(len(_COST))
    warp[0] = nose
    for wanted, layers in levels:
        for _ in range(_ROUNDS):
            found = _sample(layers, start + _ACROSS @ warp, _Y + _DOWN @ warp)
            error = wanted - found[:, 0]
            slopes = _DOWN * found[:, 1:2] + _ACROSS * found[:, 2:]
            weighted = slopes.T / (1 + (error / _OUTLIER) ** 2)
            curvature = weighted @ slopes + _COST + _DAMPING * np.eye(len(warp))
            warp += _STRIDE * np.linalg.solve(curvature, weighted @ error - _COST @ warp)
    most = np.linalg.norm(wanted) * np.linalg.norm(found[:, 0])
    return float(wanted @ found[:, 0] / (most or 1)), float(warp[0])


def _detail(view: Pixels, blur: float) -> Floats:
    """One band of detail, at even contrast, so that the light does not matter."""
    smooth = np.asarray(cv2.GaussianBlur(view.astype(np.float32), (0, 0), blur), np.float32)
    band = smooth - cv2.GaussianBlur(smooth, (0, 0), 3 * blur + 0.5)
    return np.asarray(band / np.sqrt(cv2.blur(band * band, (13, 13)) + 0.5), np.float32)


def _sample(layers: Floats, x: Floats, y: Floats) -> Floats:
    points = np.dstack([x, y]).astype(np.float32)
    found = cv2.remap(layers, points, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(found, np.float64).reshape(len(x), -1)
