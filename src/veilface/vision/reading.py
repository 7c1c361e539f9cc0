"""From whatever the user calls a photo to upright RGB pixels."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from veilface.core.errors import PhotoError, UnreadablePhotoError
from veilface.core.face import Pixels
from veilface.core.folders import StrPath

Photo = str | os.PathLike[str] | bytes | bytearray | IO[bytes] | Image.Image | NDArray[np.uint8]
Source = bytes | Image.Image | NDArray[np.uint8]

MAX_BYTES = 50_000_000
MAX_PIXELS = 100_000_000
FRAME_PIXELS = 9_000_000  # For a frame of video, which anybody at a kiosk can send.
# Pillow knows more, but some of those run outside programs. JPEG covers MPO, and PPM covers PGM.
_FORMATS = ["JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF"]
_TOO_MANY_PIXELS = f"the picture has over {MAX_PIXELS // 10**6} megapixels; scale it down"


def label(photo: object) -> str | None:
    """What to call a photo in a message, if it has a name."""
    name = photo if isinstance(photo, str | os.PathLike) else getattr(photo, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else None


def several(photos: Photo | Iterable[Photo]) -> Iterable[Photo]:
    """Take one photo or several. A 4-dimensional array is several."""
    if isinstance(photos, np.ndarray):
        return list(photos) if photos.ndim == 4 else [photos]
    single = isinstance(photos, str | bytes | bytearray | memoryview) or hasattr(photos, "read")
    if single or not isinstance(photos, Iterable):
        return [cast(Photo, photos)]
    return cast(Iterable[Photo], photos)


def load(photo: Photo, max_bytes: int = MAX_BYTES) -> Source:
    """Read a path or a file object once, so that it can be decoded more than once."""
    if isinstance(photo, Image.Image | np.ndarray):
        return photo
    try:
        if isinstance(photo, str | os.PathLike):
            with open(photo, "rb") as file:
                data = _read(file, max_bytes)
        elif isinstance(photo, bytes | bytearray | memoryview):
            data = bytes(photo)
        elif hasattr(photo, "read") and not isinstance(photo, io.TextIOBase):
            data = _read(photo, max_bytes)
        else:
            raise UnreadablePhotoError(
                "a photo is a path, bytes, a binary file, a Pillow image or an RGB uint8 array, "
                f"not {type(photo).__name__}"
            )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UnreadablePhotoError(f"cannot read the file: {cause}") from None
    if len(data) > max_bytes:
        raise UnreadablePhotoError(f"the file is over {max_bytes // 10**6} MB; save a smaller copy")
    if not data:
        raise UnreadablePhotoError("the file is empty, or was already read to its end")
    return data


def _read(file: IO[bytes], max_bytes: int) -> bytes:
    data = bytearray()
    while len(data) <= max_bytes and (chunk := file.read(1 << 18)):
        data += chunk
    return bytes(data)


def decode(
    source: Source, at_least: int | None = None, most: int = MAX_PIXELS
) -> tuple[Pixels, int]:
    """Return the pixels, and the factor by which they were reduced.

    A JPEG decodes faster at a half, a quarter or an eighth of its size. That is used while the
    longer side keeps `at_least` pixels. A file is refused if more than `most` are left to decode.
    """
    if isinstance(source, np.ndarray):
        return _from_array(source), 1
    with _decoding():
        image = _open(source) if isinstance(source, bytes) else source
        width, height = image.size
        _check_size(width, height)
        if image is source:
            return _to_rgb(ImageOps.exif_transpose(image)), 1
        if at_least and (factor := max(width, height) // at_least) > 1:
            image.draft(None, (max(width // factor, 1), max(height // factor, 1)))
        if image.width * image.height > most:
            raise UnreadablePhotoError(
                f"the picture has over {most // 10**6} megapixels; scale it down"
            )
        reduction = round(width / image.width)
        ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image), reduction


def channels(path: StrPath, max_bytes: int = MAX_BYTES) -> tuple[NDArray[np.uint8], str | None]:
    """A file's upright pixels, with grey left grey and transparency kept; and its format."""
    with naming(path), _decoding():
        image = _open(cast(bytes, load(path, max_bytes)))
        _check_size(*image.size)
        stored_as = image.format
        ImageOps.exif_transpose(image, in_place=True)
        mode = "L" if Image.getmodebase(image.mode) == "L" and image.mode != "P" else "RGB"
        if image.mode.startswith(("I", "F")):
            return _to_rgb(image)[..., 0], stored_as
        mode += "A" * image.has_transparency_data
        return np.asarray(image if image.mode == mode else image.convert(mode)), stored_as


@contextmanager
def naming(photo: Photo) -> Iterator[None]:
    """Put the photo's name in any error about it."""
    try:
        yield
    except PhotoError as error:
        error.photo = label(photo)
        raise


@contextmanager
def _decoding() -> Iterator[None]:
    try:
        yield
    except UnreadablePhotoError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadablePhotoError(_TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        raise UnreadablePhotoError(
            "this is not a JPEG, PNG, HEIC, AVIF, WebP, GIF, TIFF, BMP or PGM picture, "
            "or its header is damaged"
        ) from None
    except Exception as error:  # Decoders raise almost anything on damaged input.
        raise UnreadablePhotoError(f"the picture is damaged or cut short ({error})") from None


def _open(data: bytes) -> Image.Image:
    formats = [*_FORMATS, _heif()] if data[4:8] == b"ftyp" else _FORMATS
    return Image.open(io.BytesIO(data), formats=formats)


@cache
def _heif() -> str:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    return "HEIF"


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadablePhotoError(_TOO_MANY_PIXELS)
    if not width * height:
        raise UnreadablePhotoError("the picture has no pixels")


def _to_rgb(image: Image.Image) -> Pixels:
    if image.mode == "F":
        raise UnreadablePhotoError(
            "floating-point pixels have no known scale; save as 8 or 16 bits"
        )
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits at 255.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:  # What a viewer hides must not count.
        backdrop = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _from_array(array: NDArray[np.uint8]) -> Pixels:
    if array.dtype != np.uint8:
        raise UnreadablePhotoError(
            f"an array must be uint8, from 0 to 255; the scale of {array.dtype} is not guessed"
        )
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise UnreadablePhotoError(
            f"an array must be (height, width) or (height, width, 1, 3 or 4), not {array.shape}"
        )
    _check_size(array.shape[1], array.shape[0])
    if array.shape[2:] == (3,):
        return np.ascontiguousarray(array)
    return _to_rgb(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array))
