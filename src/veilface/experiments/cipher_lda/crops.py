"""Ready crops as the paper takes them: grey, 92 by 112, and not aligned."""

import cv2
import numpy as np

from veilface.bulk.listing import Listing
from veilface.bulk.parallel import each_photo
from veilface.core.errors import PhotoError
from veilface.core.folders import StrPath
from veilface.recognizers.cipher_lda.cipher import Image
from veilface.vision import reading


def read_grey(path: StrPath) -> Image:
    with reading.naming(path):
        pixels, _ = reading.decode(reading.load(path))
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def read_crops(listing: Listing) -> tuple[Image, list[int]]:
    """All the crops, and each one's person. A file that cannot be read stops the experiment."""
    owned = [(n, photo) for n, own in enumerate(listing.people.values()) for photo in own.photos]
    crops = []
    for grey in each_photo(read_grey, (photo for _, photo in owned)):
        if isinstance(grey, PhotoError):
            raise grey
        crops.append(cv2.resize(grey, (92, 112), interpolation=cv2.INTER_AREA))
    return np.array(crops, np.uint8), [person for person, _ in owned]
