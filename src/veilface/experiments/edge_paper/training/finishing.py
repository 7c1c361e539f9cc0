"""What is fitted to the training photos once the steps are done."""

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import update_bn

from veilface.core.face import Pixels
from veilface.evaluation.facesets import Ints
from veilface.experiments.edge_paper.training.augmenting import augmented
from veilface.experiments.edge_paper.training.networks import FEATURES
from veilface.experiments.edge_paper.training.recipe import BATCH

_BATCHES = 50
_FLOOR = 0.3  # Of the mean variance, added to each so that no rare direction is blown up.


def settle(network: nn.Module, faces: Pixels, seed: int) -> None:
    """Measure the batch norms' statistics afresh. The running ones lag, and count the blends."""
    random = np.random.default_rng(seed)
    draws = random.integers(len(faces), size=(min(_BATCHES, len(faces) // BATCH + 1), BATCH))
    update_bn((augmented(faces[chosen], random) for chosen in draws), network)


@torch.no_grad()
def whitened(network: nn.Module, faces: Pixels, people: Ints, seed: int) -> nn.Module:
    """Add a linear map that shrinks the directions in which one person's photos differ.

    This is within-class covariance normalisation. It takes more repeated photos than features.
    """
    photos = np.bincount(people)
    if len(people) - len(photos) <= FEATURES:
        return network
    random, embed = np.random.default_rng(seed), network.eval()
    batches = (augmented(faces[at : at + BATCH], random) for at in range(0, len(faces), BATCH))
    vectors = nn.functional.normalize(torch.cat([embed(batch) for batch in batches])).numpy()
    sums = np.zeros((len(photos), FEATURES))
    np.add.at(sums, people, vectors)
    differences = vectors - (sums / photos[:, None])[people]
    variances, directions = np.linalg.eigh(differences.T @ differences)
    layer = nn.Linear(FEATURES, FEATURES, bias=False)
    layer.weight.copy_(
        torch.from_numpy(directions / np.sqrt(variances / variances.mean() + _FLOOR)).T
    )
    return nn.Sequential(network, layer)
