"""The paper's template, and its rule: Box's M and then Hotelling's T2 must both pass."""

from collections.abc import Callable

import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.recognizers.arbbpnn.backpropagation import settle
from veilface.recognizers.arbbpnn.bayes import estimate
from veilface.recognizers.arbbpnn.channels import to_channels, without_false_colour
from veilface.recognizers.arbbpnn.denoising import denoise
from veilface.recognizers.arbbpnn.model import windows_of
from veilface.recognizers.arbbpnn.statistics import Sample, box_m, hotelling_t2, squared_distance
from veilface.recognizers.arbbpnn.texture import observations

ELEMENTS = 20
RIDGE = 1e-4  # A class that no pixel falls in would make the covariance singular.
NEGLIGIBLE = 1e-9  # Below this p-value, a score only says how far apart the means are.
_ALL, _LUMA = np.arange(ELEMENTS), np.array([4, 5, 14, 15])
_UPPER = np.triu_indices(ELEMENTS)
DIMENSIONS = 1 + ELEMENTS + len(_UPPER[0])
_FAR = 1e6  # Beyond any D2: the elements lie within 1 of zero, and no variance is below RIDGE.
_BATCH = 256  # Templates at a time, so that their matrices stay in the cache.

# Where a row holds each entry of the covariance.
_PLACES = np.zeros((ELEMENTS, ELEMENTS), np.intp)
_PLACES[_UPPER] = _PLACES.T[_UPPER] = np.arange(1 + ELEMENTS, DIMENSIONS)


def features(crop: Pixels, *, loop: bool = True) -> Floats:
    """The count, mean and covariance of a face's feature vectors, as one row.

    Without `loop`, every window runs all three Bayes stages and none is updated.
    """
    windows = windows_of(to_channels(denoise(without_false_colour(crop))))
    parameters = estimate(windows)
    vectors = observations(windows, settle(windows, parameters)[0] if loop else parameters)
    return row_of(vectors)


def row_of(vectors: Floats) -> Floats:
    """From the (20 or 4, height, width) feature vectors of one picture."""
    size, mean, covariance = Sample.of(vectors.reshape(len(vectors), -1))
    return _packed(Sample(size, mean, covariance + RIDGE * np.eye(len(mean))))


class TwoSampleMatcher:
    """A score is the smaller p-value, so a threshold is a significance level.

    Where either picture is grey, the tests use the four elements of Y alone.
    """

    def template(self, features: Floats, person: int | None = None) -> Floats:
        return _packed(_unpacked(features, _ALL if _in_colour(features).all() else _LUMA).pooled())

    def scores(self, probes: Floats, templates: Floats) -> Floats:
        return _pairwise(_score, probes, templates)

    def nearness(self, probes: Floats, templates: Floats) -> Floats:
        """What pictures are ranked by: -D2, with pairs of one grey and one in colour last.

        D2 over four elements is smaller than over twenty, so grey would be nearest to everybody.
        """
        mixed = _in_colour(probes)[:, None] != _in_colour(templates)
        return np.asarray(-_pairwise(squared_distance, probes, templates) - _FAR * mixed)

    def position(self, rows: Floats) -> Floats:
        """What an index files templates by: the mean vector."""
        return rows[..., 1 : 1 + ELEMENTS]


def _score(probe: Sample, templates: Sample) -> Floats:
    distance = squared_distance(probe, templates)
    p_value = hotelling_t2(probe, templates, distance).p_value
    close = p_value > NEGLIGIBLE  # For the others, Box's M cannot change the score.
    if close.any():
        box = box_m(probe, Sample(*(field[close] for field in templates)))
        p_value[close] = np.minimum(p_value[close], box.p_value)
    return np.where(p_value > NEGLIGIBLE, p_value, NEGLIGIBLE / (1 + distance))


def _pairwise(
    compare: Callable[[Sample, Sample], Floats], probes: Floats, templates: Floats
) -> Floats:
    results = np.empty((len(probes), len(templates)))
    colour = _in_colour(probes)[:, None] & _in_colour(templates)
    for start in range(0, len(templates), _BATCH):
        part = slice(start, start + _BATCH)
        for elements, wanted in ((_ALL, colour[:, part]), (_LUMA, ~colour[:, part])):
            if (columns := np.flatnonzero(wanted.any(axis=0))).size:
                batch = _unpacked(templates[start + columns], elements)
                for row in np.flatnonzero(wanted.any(axis=1)):
                    chosen = wanted[row, columns]
                    others = batch if chosen.all() else Sample(*(field[chosen] for field in batch))
                    probe = _unpacked(probes[row], elements)
                    results[row, start + columns[chosen]] = compare(probe, others)
    return results


def _in_colour(rows: Floats) -> np.ndarray:
    """Grey leaves the other channels' places at zero, and no real variance is zero."""
    return rows[..., _PLACES[0, 0]] > 0


def _packed(sample: Sample) -> Floats:
    elements = _ALL if len(sample.mean) == ELEMENTS else _LUMA
    row = np.zeros(DIMENSIONS)
    row[0], row[1 + elements] = sample.size, sample.mean
    row[_PLACES[np.ix_(elements, elements)]] = sample.covariance
    return row


def _unpacked(rows: Floats, elements: np.ndarray) -> Sample:
    places = _PLACES[np.ix_(elements, elements)]
    return Sample(rows[..., 0], rows[..., 1 + elements], rows.take(places, axis=-1))
