"""The paper's loop around the Bayes stages: early exit (Eq. 17) and the update (Eq. 21)."""

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats
from veilface.recognizers.arbbpnn.denoising import BAND
from veilface.recognizers.arbbpnn.model import Parameters, Windows

SEEDS = np.array([3, np.pi / 2, np.pi / 4, 1])  # The middle of each range, and K = 1.
DELTA = 0.01
MAX_UPDATES = 20  # The paper's loop has no cap, and need not end.
_LAYERS = (1, 3, 4)  # How many of the four parameters each hidden layer has estimated.


def settle(windows: Windows, estimates: Parameters) -> tuple[Parameters, NDArray[np.integer]]:
    """Each window's parameters, and the layer (1 to 3) at which it left, or 4 if at none.

    A window leaves at the first layer that predicts its centre, and keeps the seeds of the
    parameters that later layers would have estimated. One that passes all three is updated, and
    hands half of its estimates to the window on its right as seeds.
    """
    centre, estimated = np.array(windows[:4], np.float32), np.array(estimates, np.float32)
    seeds = np.broadcast_to(SEEDS.astype(np.float32), (*windows.x.shape, 4))
    seeds = np.moveaxis(seeds, -1, 0)
    halved = np.roll(estimated, 1, axis=-1) / 2
    fresh, carried = (_exit_layers(centre, estimated, start) for start in (seeds, halved))

    layers, handed = fresh.copy(), np.zeros(fresh.shape, bool)
    for column in range(1, layers.shape[-1]):
        handed[..., column] = layers[..., column - 1] == 4
        np.copyto(layers[..., column], carried[..., column], where=handed[..., column])

    known = np.array([layers >= layer for layer in (1, 2, 2, 3)])
    chosen = np.where(known, estimated, np.where(handed, halved, seeds))
    chosen[:, layers == 4] = update(centre[:, layers == 4], chosen[:, layers == 4])
    chosen[3, windows.flat] = 0
    return Parameters(*chosen), layers


def update(centre: Floats, parameters: Floats) -> Floats:
    """Move all four parameters by DELTA at a time, the way that helps, until Eq. 17 holds.

    `centre` has the rows mean, x, u and v, and `parameters` has alpha, theta, phi and K. A window
    also stops once a step no longer lessens its error.
    """
    parameters, error = parameters.copy(), _error(centre, parameters)
    up = _error(centre, parameters + DELTA) <= _error(centre, parameters - DELTA)
    step, moving = np.where(up, DELTA, -DELTA).astype(parameters.dtype), np.arange(len(up))
    for _ in range(MAX_UPDATES):
        moving = moving[~predicts(centre[:, moving], parameters[:, moving])]
        tried = parameters[:, moving] + step[moving]
        new_error = _error(centre[:, moving], tried)
        better = new_error < error[moving]
        moving = moving[better]
        parameters[:, moving], error[moving] = tried[:, better], new_error[better]
    return parameters


def predicts(centre: Floats, parameters: Floats) -> NDArray[np.bool_]:
    """Whether the actual pixel, divided by the predicted one, lies in the band (Eq. 17)."""
    actual, predicted = centre[0] + centre[1], _prediction(centre, parameters)
    return np.asarray((BAND[0] * predicted <= actual) & (actual <= BAND[1] * predicted))


def _exit_layers(centre: Floats, estimated: Floats, seeds: Floats) -> NDArray[np.integer]:
    fits = [predicts(centre, np.concatenate([estimated[:n], seeds[n:]])) for n in _LAYERS]
    return np.select(fits, [1, 2, 3], 4)


def _prediction(centre: Floats, parameters: Floats) -> Floats:
    """g, of Eq. 16."""
    lambda1, lambda2 = Parameters(*parameters).coefficients()
    return np.asarray(centre[0] + lambda1 * centre[2] + lambda2 * centre[3])


def _error(centre: Floats, parameters: Floats) -> Floats:
    return np.asarray(np.abs(centre[0] + centre[1] - _prediction(centre, parameters)))
