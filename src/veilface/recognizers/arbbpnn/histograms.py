"""Histograms that need no alignment. Each is rooted, so a dot product is Hellinger's affinity."""

import numpy as np

from veilface.core.face import Floats

PALETTE, TONES = 6 * 12 * 12, 4 * 4 * 8


def palette(channels: Floats) -> Floats:
    """Y, Cb and Cr jointly, over the range of skin and hair."""
    y, cb, cr = channels[2:].reshape(3, -1)
    pairs = _binned(y, 0, 255, 6)[:, None] * _binned(cb, 96, 140, 12)
    return rooted(pairs.reshape(-1, len(y)) @ _binned(cr, 120, 164, 12).T)


def tones(luma: Floats) -> Floats:
    """Y in each cell of a 4x4 grid."""
    height, width = luma.shape
    bins = _binned(luma.ravel(), 0, 255, 8).reshape(8, 4, height // 4, 4, width // 4)
    return rooted(bins.sum(axis=2).sum(axis=-1))


def _binned(values: Floats, low: float, high: float, bins: int) -> Floats:
    """Each value is shared between its two nearest bins."""
    places = ((np.clip(values, low, high) - low) * ((bins - 1) / (high - low))).astype(np.float32)
    apart = np.abs(places - np.arange(bins, dtype=np.float32)[:, None])
    return np.asarray(np.maximum(1 - apart, 0))


def rooted(counts: Floats) -> Floats:
    return np.asarray(np.sqrt(counts.ravel() / counts.sum()))
