"""The training loop."""

from collections.abc import Iterator

import numpy as np
import torch
from sklearn.metrics import roc_curve
from torch import nn

from veilface.bulk.parallel import Progress
from veilface.core.face import Pixels
from veilface.experiments.edge_paper.training.augmenting import augmented
from veilface.experiments.edge_paper.training.checkpoints import Run
from veilface.experiments.edge_paper.training.descent import Descent
from veilface.experiments.edge_paper.training.examples import Examples
from veilface.experiments.edge_paper.training.networks import FromCrop
from veilface.experiments.edge_paper.training.recipe import BATCH, Point

_POINTS, _GAP_RANGE = 40, (10, 500)  # How often the run is measured and saved, in steps.
_REAL_SHARE = 0.3  # Of a batch is kept for photos, however many blends there are.
_WATCHED = 600  # Held-out photos.


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def fit(
    descent: Descent, faces: Pixels, real: int, held_out: Examples, run: Run, progress: Progress
) -> Iterator[Point]:
    """Go on from the run's last step. A step depends only on the seed, its number and the state.

    The first `real` faces are photos, and the rest blends.
    """
    steps, tally = run.recipe.steps, []
    gap = np.clip(steps // _POINTS, *_GAP_RANGE)
    for step in range(run.step + 1, steps + 1):
        random = np.random.default_rng([run.recipe.seed, step])
        chosen = random.integers(np.where(random.random(BATCH) < _REAL_SHARE, real, len(faces)))
        features = descent.network(augmented(faces[chosen], random).to(device()))
        loss, right = descent.objective(features, torch.from_numpy(chosen).to(device()), random)
        loss.backward()
        descent.step(step, steps)
        tally.append((loss.item(), right.item()))
        progress(step, steps)
        if step % gap == 0 or step == steps:
            mean_loss, accuracy = np.mean(tally, axis=0).tolist()
            yield Point(step, mean_loss, accuracy, _verified(descent.network, held_out))
            tally.clear()


@torch.no_grad()
def _verified(network: nn.Module, held_out: Examples) -> float | None:
    """Accuracy on all pairs, with those of one person weighing as much as the others."""
    crops = torch.from_numpy(np.array(held_out.crops[:_WATCHED])).permute(0, 3, 1, 2)
    embed = FromCrop(network).eval()
    features = torch.cat([embed(batch.to(device()).float()) for batch in torch.split(crops, BATCH)])
    network.train()
    vectors = nn.functional.normalize(features).numpy(force=True)
    first, second = np.triu_indices(len(vectors), 1)
    same = held_out.people[first] == held_out.people[second]
    if same.all() or not same.any():
        return None
    false_matches, matches, _ = roc_curve(same, (vectors @ vectors.T)[first, second])
    return float((1 + matches - false_matches).max() / 2)
