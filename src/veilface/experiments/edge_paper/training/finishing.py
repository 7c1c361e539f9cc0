"""What is fitted to the training photos once the steps are done."""

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import update_bn

from veilface.core.face import Floats, Pixels
from veilface.evaluation.facesets import Ints
from veilface.experiments.edge_paper.training.augmenting import augmented
from veilface.experiments.edge_paper.training.networks import FEATURES
from veilface.experiments.edge_paper.training.recipe import BATCH
from veilface.recognizers.vectors import normalised

_BATCHES = 50
_RIDGE = 0.002
_FLOOR = 0.3  # Of the mean variance, added to each so that no rare direction is blown up.


def settle(network: nn.Module, faces: Pixels, seed: int) -> None:
    """Measure the batch norms' statistics afresh. The running ones lag, and count the blends."""
    random = np.random.default_rng(seed)
    draws = random.integers(len(faces), size=(min(_BATCHES, len(faces) // BATCH + 1), BATCH))
    update_bn((augmented(faces[chosen], random) for chosen in draws), network)


@torch.no_grad()
def whitened(network: nn.Module, faces: Pixels, people: Ints, taught: int, seed: int) -> nn.Module:
    """Add a linear map that leaves the `taught` values, and evens out how one person's vary."""
    random, embed = np.random.default_rng(seed), network.eval()
    batches = (augmented(faces[at : at + BATCH], random) for at in range(0, len(faces), BATCH))
    features = torch.cat([embed(batch) for batch in batches]).double().numpy()
    cleaning = _cleaning(features, taught)
    layer = nn.Linear(FEATURES, FEATURES, bias=False)
    evening = _evening(normalised(features @ cleaning.T), people)
    layer.weight.zero_()[:taught] = torch.from_numpy(evening @ cleaning)
    return nn.Sequential(network, layer)


def _cleaning(features: Floats, taught: int) -> Floats:
    """Drop the spare values, and by ridge regression whatever goes with them in the others.

    The teacher gives fewer values than the feature has. The spare ones must vary, being
    normalised, so they grow huge for a few odd faces, which would then all match each other.
    """
    kept, spare = features[:, :taught], features[:, taught:]
    products = spare.T @ spare
    ridge = _RIDGE * np.trace(products) * np.eye(len(products))
    return np.hstack([np.eye(taught), -np.linalg.solve(products + ridge, spare.T @ kept).T])


def _evening(vectors: Floats, people: Ints) -> Floats:
    """Within-class covariance normalisation, if there are more repeated photos than values."""
    photos, width = np.bincount(people), vectors.shape[1]
    if len(people) - len(photos) <= width:
        return np.eye(width)
    sums = np.zeros((len(photos), width))
    np.add.at(sums, people, vectors)
    differences = vectors - (sums / photos[:, None])[people]
    variances, directions = np.linalg.eigh(differences.T @ differences)
    return np.asarray(directions / np.sqrt(variances / variances.mean() + _FLOOR)).T
