"""What a network is trained towards. Each gives a batch's loss, and the share that it got right."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize, pad

from veilface.core.face import Floats
from veilface.evaluation.facesets import Ints
from veilface.experiments.edge_paper.training.networks import FEATURES

_RIVALS = 2000  # Other faces that each face of a batch is compared with.
_SHARPNESS, _WEIGHT = 16, 0.25  # Of that comparison.


class Softmax(nn.Module):
    """Equations 3, 10 and 11: tell the training people apart."""

    people: Tensor

    def __init__(self, people: Ints) -> None:
        super().__init__()
        self.register_buffer("people", torch.from_numpy(people), persistent=False)
        self.classify = nn.Linear(FEATURES, int(people.max()) + 1)

    def forward(
        self, features: Tensor, chosen: Tensor, _: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        logits, people = self.classify(features), self.people[chosen]
        return cross_entropy(logits, people), (logits.argmax(dim=1) == people).float().mean()


class Distillation(nn.Module):
    """Point where the teacher's vector points, and resemble other faces as that does."""

    targets: Tensor

    def __init__(self, vectors: Floats) -> None:
        super().__init__()
        centred = normalize(torch.from_numpy(vectors - vectors.mean(axis=0)))
        targets = pad(centred, (0, FEATURES - vectors.shape[1]))
        self.register_buffer("targets", targets, persistent=False)

    def forward(
        self, features: Tensor, chosen: Tensor, random: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        ours, theirs = normalize(features), self.targets[chosen]
        rivals = self.targets[torch.from_numpy(random.integers(len(self.targets), size=_RIVALS))]
        everyone = _SHARPNESS * torch.cat([theirs, rivals]).T
        likeness = ours @ everyone
        loss = cross_entropy(likeness, (theirs @ everyone).softmax(dim=1))
        right = chosen[likeness[:, : len(chosen)].argmax(dim=1)] == chosen
        return _WEIGHT * loss + 1 - (ours * theirs).sum(dim=1).mean(), right.float().mean()
