"""The HS-YCbCr colour model, on a canvas of fixed size."""

import cv2
import numpy as np

from veilface.core.face import Floats, Pixels

HEIGHT, WIDTH = 88, 64
_LUMA = (0.299, 0.587, 0.114)
_GREY_SPREAD = 2  # Mean levels between R, G and B. Compression can leave this much in grey.
_MIN_COLOUR = 3  # Levels of Cb and Cr that Y does not explain. Most faces have more.


def without_false_colour(pixels: Pixels) -> Pixels:
    """A grey picture that is stored as RGB, as one channel. Any other is returned as it is."""
    red, green, blue = cv2.split(pixels)
    spread = cv2.absdiff(red, green).mean() + cv2.absdiff(green, blue).mean()
    return pixels[..., 1:2] if spread <= _GREY_SPREAD else pixels


def without_tint(pixels: Pixels) -> Pixels:
    """A grey or tinted picture as one channel, and any other as it is.

    Everybody has the same colours in sepia, so those must not count as a likeness.
    """
    converted = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb), np.uint8)
    luma, *chroma = converted.reshape(-1, 3).T
    bands = (luma // 8).astype(np.intp)
    sizes = np.maximum(np.bincount(bands), 1)
    unexplained = sum(np.var(c - (np.bincount(bands, c) / sizes)[bands]) for c in chroma)
    return pixels if unexplained >= _MIN_COLOUR**2 else converted[..., :1]


def to_channels(pixels: Pixels) -> Floats:
    """H, S, Y, Cb and Cr from 0 to 255, as (5, HEIGHT, WIDTH); or Y alone from one channel."""
    small = cv2.resize(pixels.astype(np.float32), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
    if pixels.shape[2] == 1:
        return np.asarray(small, np.float64)[None]
    hsv = np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2HSV), np.float64)
    rgb = np.asarray(small, np.float64)
    luma = rgb @ _LUMA
    return np.array(
        [
            (hsv[..., 0] + 180) % 360 * (255 / 360),  # Turned, since skin lies on the seam at 0.
            255 * hsv[..., 1],
            luma,
            128 + (rgb[..., 2] - luma) / 1.772,
            128 + (rgb[..., 0] - luma) / 1.402,
        ]
    )


def luma_of(channels: Floats) -> Floats:
    """Y, which is the middle one of five planes as it is of one."""
    return np.asarray(channels[len(channels) // 2])
