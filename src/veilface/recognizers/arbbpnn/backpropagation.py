"""The paper's loop around the Bayes stages: early exit (Eq. 17) and the update (Eq. 21)."""

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats
from veilface.recognizers.arbbpnn.denoising import BAND
from veilface.recognizers.arbbpnn.model import Parameters, Windows

SEEDS = np.array([3, np.pi / 2, np.pi / 4, 1])  # Mid-range, and K = 1.
DELTA = 0.01
MAX_UPDATES = 20  # The paper's loop has no cap, and need not end.
UNSETTLED = 4  # In the place of a layer, where none predicted the centre.


def settle(windows: Windows, estimates: Parameters) -> tuple[Parameters, NDArray[np.integer]]:
    """Each window's parameters, and the layer (1 to 3) at which it left, or UNSETTLED.

    A window leaves at the first layer that predicts its centre, and keeps the seeds of the
    parameters that later layers would have estimated. One that passes all three is updated, and
    hands half of its estimates to the window on its right as seeds.
    """
    shape, kind = windows.x.shape, estimates.alpha.dtype
    centre = np.array(windows[:4], kind).reshape(4, -1)
    estimated = np.array(estimates, kind).reshape(4, -1)
    fresh = SEEDS[:, None].astype(kind)
    chosen, layers = _leave(centre, estimated, np.tile(fresh, centre.shape[1]))
    # Only a window after one that failed can get other seeds. Each round reaches one further
    # along every run of failures, and revisits a window whose neighbour's outcome changed.
    changed = np.flatnonzero(layers == UNSETTLED)
    while (following := changed[(changed + 1) % shape[-1] > 0] + 1).size:
        handed = layers[following - 1] == UNSETTLED
        seeds = np.where(handed, estimated[:, following - 1] / 2, fresh)
        chosen[:, following], left = _leave(centre[:, following], estimated[:, following], seeds)
        changed = following[(left == UNSETTLED) != (layers[following] == UNSETTLED)]
        layers[following] = left

    unsettled = np.flatnonzero(layers == UNSETTLED)
    chosen[:, unsettled] = update(centre[:, unsettled], chosen[:, unsettled])
    chosen[3, windows.flat.ravel()] = 0
    return Parameters(*chosen.reshape(4, *shape)), layers.reshape(shape)


def update(centre: Floats, parameters: Floats) -> Floats:
    """Move all four parameters by DELTA at a time, the way that helps, until Eq. 17 holds.

    `centre` has the rows mean, x, u and v, and `parameters` has alpha, theta, phi and K. A window
    also stops once a step no longer lessens its error.
    """
    up = _error(centre, parameters + DELTA) <= _error(centre, parameters - DELTA)
    steps = np.arange(MAX_UPDATES + 1)[:, None] * np.where(up, DELTA, -DELTA)
    path = parameters[:, None] + steps.astype(parameters.dtype)
    predicted, actual = _prediction(centre, path), centre[0] + centre[1]
    worsens = np.diff(np.abs(actual - predicted), axis=0, append=np.inf) >= 0
    stop = (_in_band(actual, predicted) | worsens).argmax(axis=0)
    return np.asarray(path[:, stop, np.arange(len(stop))])


def predicts(centre: Floats, parameters: Floats) -> NDArray[np.bool_]:
    """Whether the actual pixel, divided by the predicted one, lies in the band (Eq. 17)."""
    return _in_band(centre[0] + centre[1], _prediction(centre, parameters))


def _in_band(actual: Floats, predicted: Floats) -> NDArray[np.bool_]:
    return np.asarray((BAND[0] * predicted <= actual) & (actual <= BAND[1] * predicted))


def _leave(centre: Floats, estimated: Floats, seeds: Floats) -> tuple[Floats, NDArray[np.integer]]:
    """Put estimates in the place of seeds, a layer at a time, until the centre is predicted."""
    layers = np.ones(centre.shape[1], int)
    seeds[0] = estimated[0]
    pending = np.flatnonzero(~predicts(centre, seeds))
    for layer, known in ((2, 3), (3, 4)):  # Theta and phi, and then K.
        seeds[:known, pending], layers[pending] = estimated[:known, pending], layer
        pending = pending[~predicts(centre[:, pending], seeds[:, pending])]
    layers[pending] = UNSETTLED
    return seeds, layers


def _prediction(centre: Floats, parameters: Floats) -> Floats:
    """g, of Eq. 16."""
    lambda1, lambda2 = Parameters(*parameters).coefficients()
    return np.asarray(centre[0] + lambda1 * centre[2] + lambda2 * centre[3])


def _error(centre: Floats, parameters: Floats) -> Floats:
    return np.asarray(np.abs(centre[0] + centre[1] - _prediction(centre, parameters)))
