"""Personal keys: the vector is turned by a secret rotation before it is shared."""

import numpy as np

from veilface.core.errors import InvalidInputError
from veilface.core.face import Floats
from veilface.core.keys import Key

MIN_DIMENSIONS = 100  # With fewer, a wrong key would too often land near the template by chance.


def rotation(key: Key, dimensions: int) -> Floats:
    """A uniformly random orthogonal matrix: Q of the QR decomposition of a Gaussian one.

    It uses no library's generator, and R's diagonal is made positive, which makes Q unique. So
    platforms differ only by rounding, far below the quantiser's step.
    """
    if dimensions < MIN_DIMENSIONS:
        raise InvalidInputError(
            f"a personal key needs a model of {MIN_DIMENSIONS} dimensions or more"
        )
    words = np.frombuffer(key.expand(b"rotation", 16 * dimensions**2), "<u8")
    radial, angular = ((words >> 12).reshape(2, dimensions, dimensions) + 0.5) / 2**52
    q, r = np.linalg.qr(np.sqrt(-2 * np.log(radial)) * np.cos(2 * np.pi * angular))  # Box-Muller
    return np.asarray(q * np.sign(r.diagonal()))
