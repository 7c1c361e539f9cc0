"""Pictures made from real faces."""

import io

import numpy as np
from PIL import Image

from tests.support.data import people


def face(person=0, photo=3, scale=2.0):
    """In colour, so that a swap of channels would show."""
    grey = Image.open(people()[person][photo])
    grey = grey.resize((round(92 * scale), round(112 * scale)), Image.LANCZOS)
    return Image.fromarray((np.asarray(grey)[..., None] * (1, 0.85, 0.7)).astype(np.uint8))


def scene(size, *placed):
    """`placed` holds (picture, centre) pairs."""
    canvas = Image.new("RGB", size, (90, 100, 110))
    for picture, (x, y) in placed:
        canvas.paste(picture, (x - picture.width // 2, y - picture.height // 2))
    return canvas


def saved(picture, format="PNG", **options):
    file = io.BytesIO()
    picture.save(file, format, **options)
    return file.getvalue()
