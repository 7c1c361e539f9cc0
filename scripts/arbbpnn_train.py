"""Learn the projections of the method `arbbpnn`: python scripts/arbbpnn_train.py DATA/cfp-crops

The folder has a sub-folder of aligned 112x112 colour faces for each person. Each photo is also
shown mirrored, and turned, relit and degraded at random, so that none of that tells people apart.
New projections need new thresholds: run arbbpnn_calibrate.py next.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
from scipy.linalg import cholesky, solve_triangular

from veilface.bulk.folders import list_folder
from veilface.recognizers.arbbpnn import cells, extension
from veilface.recognizers.arbbpnn.channels import luma_of, to_channels
from veilface.recognizers.arbbpnn.crops import face_region
from veilface.recognizers.arbbpnn.denoising import denoise
from veilface.vision import reading
from veilface.vision.geometry import TEMPLATE, TEMPLATE_SIDE, carry, fit

VARIANTS = 4
SHRINKAGE = 0.1
GRID = np.dstack(np.meshgrid(*[np.arange(TEMPLATE_SIDE, dtype=np.float32)] * 2))


def depth(points):
    """A head as half an ellipsoid with a nose, in pixels."""
    x, y = points[..., 0] - 56, points[..., 1]
    skull = np.sqrt(np.maximum(1 - (x / 44) ** 2 - ((y - 58) / 72) ** 2, 0))
    return 38 * skull + 13 * np.exp(-((x / 8) ** 2) - ((y - 70) / 13) ** 2)


DEPTH = cv2.GaussianBlur(depth(GRID), (0, 0), 2)


def turned(face, turn, error=0):
    """Turn and nod the head by these tangents, then align it again by landmarks with an error."""
    landmarks = TEMPLATE + np.outer(depth(TEMPLATE), turn) + error
    seen, source = carry(fit(TEMPLATE, landmarks), GRID), GRID
    for _ in range(4):  # Where each pixel came from, as a fixed point.
        heights = cv2.remap(DEPTH, source, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        source = np.float32(seen - heights[..., None] * turn)
    return cv2.remap(np.float32(face), source, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)


def degraded(face, random):
    """Other light, and another camera. A tight photo leaves black at the sides."""
    light = np.exp((GRID / 56 - 1) @ random.normal(0, 0.25, 2) + random.normal(-0.2, 0.3))
    face = 255 * (face / 255) ** np.exp(random.normal(0, 0.2))
    face = face * light[..., None] * np.exp(random.normal(0, 0.04, 3))
    face = cv2.GaussianBlur(face, (0, 0), random.uniform(0.1, 1.6))
    face += random.normal(0, random.uniform(0, 4), (*face.shape[:2], 1))
    if random.random() < 0.3:
        face[:, : random.integers(10, 30)] = face[:, random.integers(82, 102) :] = 0
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(50, 100))]
    return cv2.imdecode(cv2.imencode(".jpg", np.uint8(face.clip(0, 255)), quality)[1], 1)


def measures(photo, random):
    face = reading.decode(reading.load(photo))[0]
    variants = [face, face[:, ::-1]]
    for number in range(VARIANTS):
        turn, error = random.normal(0, (0.28, 0.2)), random.normal(0, 1, TEMPLATE.shape)
        variants.append(degraded(turned(variants[number % 2], turn, error), random))
    for shown in variants:
        channels = to_channels(denoise(face_region(shown)))
        yield cells.structure(luma_of(channels)), cells.colouring(channels)


def discriminants(people, count):
    """Whiten the variation within a person, and keep the directions in which people differ most."""
    means = np.array([rows.mean(axis=0) for rows in people])
    residuals = np.concatenate([rows - rows.mean(axis=0) for rows in people])
    spread = residuals.std(axis=0) + 1e-3
    residuals /= spread
    within = residuals.T @ residuals / len(residuals) + SHRINKAGE * np.eye(len(spread))
    root = cholesky(within, lower=True)
    whitened = solve_triangular(root, ((means - means.mean(axis=0)) / spread).T, lower=True)
    directions = np.linalg.svd(whitened, full_matrices=False)[0][:, :count]
    return solve_triangular(root.T, directions) / spread[:, None], means.mean(axis=0)


def main(folder):
    random, saved = np.random.default_rng(0), {}
    people = [
        [parts for photo in person.photos for parts in measures(photo, random)]
        for person in list_folder(Path(folder)).people.values()
    ]
    for number, (part, count) in enumerate(extension.PROJECTED.items()):
        rows = [np.array([parts[number] for parts in person]) for person in people]
        matrix, mean = discriminants(rows, count)
        scales = np.float32(np.abs(matrix).max(axis=1, keepdims=True) / 127 + 1e-12)
        steps = np.int8(np.rint(matrix / scales))
        saved |= {f"{part}_steps": steps, f"{part}_scales": scales}
        saved[f"{part}_centre"] = mean @ (steps * scales)  # The mean face itself is not kept.
    target = Path(extension.__file__).with_name(extension.PROJECTIONS_FILE)
    np.savez_compressed(target, **saved)
    print(f"learnt from {len(people)} people; wrote {target}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
