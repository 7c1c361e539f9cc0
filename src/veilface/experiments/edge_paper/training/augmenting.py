"""Each time a face is shown, it is mirrored, moved and lit differently."""

import cv2
import numpy as np
import torch
from torch import Tensor

from veilface.core.face import Pixels
from veilface.experiments.edge_paper.training.networks import HEIGHT, WIDTH, standardised

_STRAIN, _SHIFT = 0.014, 0.4  # Standard deviations, like the next; the shift is in pixels.
_SATURATION, _SHADING, _TINT = 0.2, 0.09, 0.03
_GREY_SHARE = 0.1


def augmented(faces: Pixels, random: np.random.Generator) -> Tensor:
    """A batch of the network's input, from crops of 56 by 56."""
    count, side = faces.shape[:2]
    linear = np.eye(2) + random.normal(0, _STRAIN, (count, 2, 2))
    linear[:, :, 0] *= random.choice((1, -1), (count, 1))
    middle = np.array([WIDTH - 1, HEIGHT - 1]) / 2
    shifts = (side - 1) / 2 - linear @ middle + random.normal(0, _SHIFT, (count, 2))
    saturations = random.normal(1, _SATURATION, (count,))
    saturations[random.random(count) <= _GREY_SHARE] = 0
    lights = random.normal(0, _SHADING, (count, 3, 3, 1)) + random.normal(
        0, _TINT, (count, 1, 1, 3)
    )

    batch = np.empty((count, HEIGHT, WIDTH, 3), np.float32)
    for at, (matrix, saturation) in enumerate(
        zip(np.dstack([linear, shifts]), saturations, strict=True)
    ):
        moved = cv2.warpAffine(
            faces[at].astype(np.float32),
            matrix,
            (WIDTH, HEIGHT),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        colours = saturation * np.eye(3) + (1 - saturation) / 3
        light = cv2.resize(np.exp(lights[at], dtype=np.float32), (WIDTH, HEIGHT))
        np.multiply(cv2.transform(moved, colours), light, out=batch[at])
    return standardised(torch.from_numpy(batch).permute(0, 3, 1, 2))
