"""Linear discriminant analysis of images, through the Gram matrix of the training set."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilface.core.face import Floats

Labels = NDArray[np.intp]  # 0 to classes - 1.
COMPONENTS = 80
_SHRINKAGE = 0.3
_NEGLIGIBLE = 1e-8


class Projection(NamedTuple):
    """Into the discriminant space, whose origin is the training mean."""

    mean: Floats
    axes: Floats  # (pixels, at most classes - 1)

    def __call__(self, images: Floats) -> Floats:
        return np.asarray((images - self.mean) @ self.axes, np.float64)


def paper_lda(images: Floats, labels: Labels) -> Projection:
    """Whiten the within-class scatter on its range, as scikit-learn's SVD solver does.

    The paper's scaler cancels against the division by the within-class spread.
    """
    mean = images.mean(axis=0)
    means = class_means(images - mean, labels)
    within = images - mean - means[labels]
    spread = _spread(within)
    within /= spread * np.sqrt(len(images) - len(means))
    variances, directions = _principal(within, len(images))
    whitening = directions / np.sqrt(variances) / spread[:, None]
    return Projection(mean, whitening @ _between(means @ whitening, labels))


def recommended_lda(images: Floats, labels: Labels) -> Projection:
    """Standardise, keep the leading principal components, and apply ordinary LDA there."""
    mean = images.mean(axis=0, dtype=np.float32)
    standard = images - mean
    spread = _spread(standard)
    standard /= spread
    _, directions = _principal(standard, COMPONENTS)
    reduced = (standard @ directions).astype(np.float64)

    means = class_means(reduced, labels)
    within, freedom = reduced - means[labels], len(images) - len(means)
    scatter = within.T @ within / freedom
    # With under three photos to spare for each component, draw the scatter towards a sphere.
    shortage = max(1 / freedom - 1 / (3 * len(scatter) or 1), 0)
    scatter += np.eye(len(scatter)) * (_SHRINKAGE * shortage * scatter.trace() + _NEGLIGIBLE)
    variances, axes = np.linalg.eigh(scatter)
    whitening = axes / np.sqrt(variances)
    discriminants = (whitening @ _between(means @ whitening, labels)).astype(np.float32)
    return Projection(mean, directions @ discriminants / spread[:, None])


def _spread(centred: Floats) -> Floats:
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return np.where(spread > 0, spread, 1)


def class_means(rows: Floats, labels: Labels) -> Floats:
    return np.array([rows[labels == label].mean(axis=0) for label in range(labels.max() + 1)])


def _principal(rows: Floats, count: int) -> tuple[Floats, Floats]:
    """The leading eigenvalues of rows.T @ rows, and their unit eigenvectors as columns."""
    values, vectors = np.linalg.eigh((rows @ rows.T).astype(np.float64))
    rounding = 100 * np.finfo(rows.dtype).eps * values[-1]
    kept = np.flatnonzero(values > max(_NEGLIGIBLE, rounding))[-count:]
    return values[kept], rows.T @ (vectors[:, kept] / np.sqrt(values[kept])).astype(rows.dtype)


def _between(means: Floats, labels: Labels) -> Floats:
    """The leading directions of the class means, each weighted by the root of its class's size."""
    weighted = means * np.sqrt(np.bincount(labels))[:, None]
    return np.asarray(np.linalg.svd(weighted, full_matrices=False).Vh[: len(means) - 1].T)
