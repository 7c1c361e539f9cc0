"""An outer-totalistic cellular automaton on a lattice of 0s and 1s."""

import cv2
import numpy as np
from numpy.typing import NDArray

from veilface.core.keys import Key, Rule

Lattice = NDArray[np.uint8]


def evolve(lattice: Lattice, key: Key, steps: int) -> Lattice:
    """Apply the key's rule, neighbourhood and boundary."""
    rule, radius = Rule.parse(key.rule), key.radius
    distances = np.abs(np.arange(-radius, radius + 1))
    reach = (np.maximum if key.neighbourhood == "moore" else np.add).outer(distances, distances)
    kernel = ((reach > 0) & (reach <= radius)).astype(np.float32)
    # For each count of neighbours, bit 0 is a dead cell's next state and bit 1 a live one's.
    fates = np.array([(n in rule.born) + 2 * (n in rule.survive) for n in range(256)], np.uint8)
    for _ in range(steps):
        padded = np.pad(lattice, radius, "wrap" if key.boundary == "periodic" else "constant")
        counts = cv2.filter2D(padded, -1, kernel)[radius:-radius, radius:-radius]
        lattice = (np.asarray(cv2.LUT(counts, fates), np.uint8) & (lattice + 1) != 0).view(np.uint8)
    return lattice
