"""The paper's CNN, and the two fully connected networks that it is compared with."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from veilface.vision.geometry import TEMPLATE_SIDE

HEIGHT, WIDTH = 55, 47  # The middle of an aligned crop, at half its size.
FEATURES = 160


def standardised(faces: Tensor) -> Tensor:
    """Take out each face's overall colour and contrast."""
    centred = faces - faces.mean(dim=(2, 3), keepdim=True)
    return centred / (centred.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 3)


class FromCrop(nn.Module):
    """A network as a gallery runs it: on the whole aligned crop, with values from 0 to 255.

    The feature is the sum for the face and its mirror image, so mirroring changes nothing.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, crops: Tensor) -> Tensor:
        top, left = TEMPLATE_SIDE // 2 - HEIGHT, TEMPLATE_SIDE // 2 - WIDTH
        halved = nn.functional.avg_pool2d(crops[:, :, top:-top, left:-left], 2)
        faces = standardised(halved)
        features: Tensor = self.network(torch.cat([faces, faces.flip(3)]))
        return features.view(2, -1, FEATURES).sum(dim=0)


def _convolution(inputs: int, filters: int, side: int, *, pooled: bool = True) -> nn.Module:
    """Equations 6 to 8. Pooling comes first, which leaves a quarter of the work to the rest."""
    return nn.Sequential(
        nn.Conv2d(inputs, filters, side, bias=False),
        nn.MaxPool2d(2) if pooled else nn.Identity(),
        nn.BatchNorm2d(filters),
        nn.PReLU(filters),
    )


def _feature(inputs: int) -> nn.Module:
    """The last hidden layer. It is centred, so that strangers' cosines lie around zero."""
    return nn.Sequential(
        nn.Linear(inputs, FEATURES),
        nn.PReLU(FEATURES, init=1.0),
        nn.BatchNorm1d(FEATURES, affine=False),
    )


class Cnn(nn.Module):
    """The paper's figure with the sizes is lost, so these are DeepID's (Sun et al., 2014)."""

    def __init__(self) -> None:
        super().__init__()
        self.first_three = nn.Sequential(
            _convolution(3, 20, 4), _convolution(20, 40, 3), _convolution(40, 60, 3)
        )
        self.fourth = _convolution(60, 80, 2, pooled=False)
        self.feature = _feature(60 * 5 * 4 + 80 * 4 * 3)

    def forward(self, faces: Tensor) -> Tensor:
        """Equation 9: the feature sees both the third pooling and the fourth convolution."""
        third = self.first_three(faces)
        both = torch.cat([third.flatten(1), self.fourth(third).flatten(1)], dim=1)
        features: Tensor = self.feature(both)
        return features


def _fully_connected(*widths: int) -> nn.Module:
    sizes = (3 * HEIGHT * WIDTH, *widths)
    hidden = (
        nn.Sequential(nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.PReLU(outputs))
        for inputs, outputs in pairwise(sizes)
    )
    return nn.Sequential(nn.Flatten(), *hidden, _feature(sizes[-1]))


BUILDERS: dict[str, Callable[[], nn.Module]] = {
    "cnn": Cnn,
    "ann": _fully_connected,  # The feature is its one hidden layer.
    "dnn": lambda: _fully_connected(256, 256, 256),
}
