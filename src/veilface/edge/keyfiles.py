"""A key as a text file, and as a QR code for a badge or a phone."""

import io
import os
import re
from pathlib import Path

import numpy as np

from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.folders import StrPath
from veilface.core.keys import Key
from veilface.storage.files import whole_file

_MAX_TEXT_BYTES = 8192
_MODULE_PIXELS = 8
_SCAN_SIDE = 1280  # At this size, even a picture full of corner marks takes only a second.


def load_key(source: Key | StrPath) -> Key:
    """Read a key file, any picture of its QR code, or the text that a scanner gives for that."""
    if isinstance(source, Key):
        return source
    if not isinstance(source, str | os.PathLike):
        raise InvalidInputError(f"a key is a Key, a path or text, not {type(source).__name__}")
    if re.search(r"(veilface-key|secret)\s*=|\0", text := os.fspath(source)):  # No error shows it.
        return Key.decode(text)
    try:
        with open(source, "rb") as file:
            start = file.read(_MAX_TEXT_BYTES)
        return Key.decode(_text(start) or _scan(source))
    except OSError as error:
        raise InvalidInputError(f"cannot read the key {source}: {error.strerror}") from None
    except InvalidInputError as error:
        raise InvalidInputError(f"{source}: {error}") from None


def key_in(data: bytes) -> Key:
    """From the contents of a key file, or of a picture of its QR code. It opens no path."""
    from veilface.vision.reading import FRAME_PIXELS

    return Key.decode(_text(data[:_MAX_TEXT_BYTES]) or _scan(data, FRAME_PIXELS))


def save_key(key: Key, file: StrPath, *, qr: StrPath | None = None) -> None:
    """It never replaces a file: whatever the old key locked would be lost."""
    contents = {Path(file): key.encode().encode()}
    if qr is not None:
        if Path(qr).suffix.lower() != ".png" or Path(qr).resolve() == Path(file).resolve():
            raise InvalidInputError("the QR code needs a file name of its own, ending in .png")
        contents[Path(qr)] = qr_png(key)
    for path in contents:
        if path.exists() or path.is_symlink():
            raise InvalidInputError(f"{path} exists, and a key never replaces a file")
        if not path.parent.is_dir():
            raise InvalidInputError(f"there is no folder {path.parent}")
    for path, data in contents.items():
        with whole_file(path) as target:
            target.write(data)


def qr_png(key: Key) -> bytes:
    import cv2
    from PIL import Image

    modules = np.pad(cv2.QRCodeEncoder.create().encode(key.encode()), 2, constant_values=255)
    png = io.BytesIO()
    Image.fromarray(modules.repeat(_MODULE_PIXELS, 0).repeat(_MODULE_PIXELS, 1)).save(png, "PNG")
    return png.getvalue()


def _text(start: bytes) -> str | None:
    return start.decode("utf-8-sig", "replace") if b"veilface-key" in start else None


def _scan(picture: StrPath | bytes, most: int | None = None) -> str:
    import zxingcpp
    from PIL import Image

    from veilface.vision import reading

    try:
        pixels, _ = reading.decode(reading.load(picture), _SCAN_SIDE, most or reading.MAX_PIXELS)
    except PhotoError:
        raise InvalidInputError("this is neither a key file nor a picture of its QR code") from None
    small = Image.fromarray(pixels).convert("L")
    small.thumbnail((_SCAN_SIDE, _SCAN_SIDE))
    found = zxingcpp.read_barcode(
        small, formats=zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
    )
    if not (found and found.text):
        raise InvalidInputError("no QR code can be read in this picture; take a sharper one")
    return str(found.text)
