"""The default profile's template: four unit vectors, of which a grey picture has two.

Structure and colouring are the grid's measures under a person-level Hotelling metric: whitened
by how they vary within a person, and cut down to the directions in which people differ most.
`scripts/arbbpnn_train.py` learns that projection. Tones and palette are histograms.
"""

import hashlib
import io
from dataclasses import dataclass
from functools import cache
from importlib import resources
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.recognizers.arbbpnn import cells, histograms
from veilface.recognizers.arbbpnn.channels import luma_of, to_channels, without_tint
from veilface.recognizers.arbbpnn.denoising import denoise

PROJECTIONS_FILE = "projections.npz"
PROJECTED = {"structure": 160, "colouring": 56}
_ENDS = np.cumsum([0, *PROJECTED.values(), histograms.TONES, histograms.PALETTE]).tolist()
_PARTS = [slice(start, end) for start, end in pairwise(_ENDS)]
DIMENSIONS: int = _ENDS[-1]
_POWERS = (1, 1, 8, 8)  # All faces' histograms are much alike, so only a close likeness counts.


class Projections(NamedTuple):
    matrices: dict[str, Floats]
    centres: dict[str, Floats]  # The training people's mean, projected.
    digest: str

    def apply(self, part: str, measures: Floats) -> Floats:
        return _unit(measures @ self.matrices[part] - self.centres[part])


@cache
def projections() -> Projections:
    data = (resources.files(__package__) / PROJECTIONS_FILE).read_bytes()
    with np.load(io.BytesIO(data), allow_pickle=False) as saved:
        return Projections(
            {part: saved[f"{part}_steps"] * saved[f"{part}_scales"] for part in PROJECTED},
            {part: saved[f"{part}_centre"] for part in PROJECTED},
            hashlib.sha256(data).hexdigest(),
        )


def features(crop: Pixels) -> Floats:
    channels = to_channels(denoise(without_tint(crop)))
    row, luma = np.zeros(DIMENSIONS, np.float32), luma_of(channels)
    structure, colouring, tones, palette = _PARTS
    row[structure] = projections().apply("structure", cells.structure(luma))
    row[tones] = histograms.tones(luma)
    if len(channels) > 1:
        row[colouring] = projections().apply("colouring", cells.colouring(channels))
        row[palette] = histograms.palette(channels)
    return row


@dataclass(frozen=True, slots=True)
class BlendMatcher:
    """A score is a weighted mean of the four parts' cosines.

    The weights are for structure, colouring, tones and palette, and add up to 1.
    """

    in_colour: tuple[float, float, float, float]
    in_grey: tuple[float, float, float, float]  # Where either picture is grey.

    def template(self, features: Floats, person: int | None = None) -> Floats:
        return np.concatenate([_unit(features[:, part].sum(axis=0)) for part in _PARTS])

    def scores(self, probes: Floats, templates: Floats) -> Floats:
        colour = _in_colour(probes)[:, None] & _in_colour(templates)
        total = np.zeros(colour.shape)
        for part, power, *weights in zip(
            _PARTS, _POWERS, self.in_colour, self.in_grey, strict=True
        ):
            if any(weights):
                cosines = probes[:, part] @ templates[:, part].T
                total += np.where(colour, *weights) * cosines**power
        return np.minimum(total, 1)

    def nearness(self, probes: Floats, templates: Floats) -> Floats:
        return self.scores(probes, templates)

    def position(self, rows: Floats) -> Floats:
        """Structure's leading directions. With many more, all memberships come out equal."""
        return rows[..., :16]


def _in_colour(rows: Floats) -> np.ndarray:
    return np.asarray(rows[:, _PARTS[1].start] != 0)


def _unit(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1)
