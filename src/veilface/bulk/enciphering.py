"""Encrypting and decrypting picture files, one or a folder of them."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from PIL import Image

from veilface.bulk.folders import list_files
from veilface.bulk.parallel import Progress
from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.records import Skipped
from veilface.recognizers.cipher_lda.cipher import Cipher
from veilface.storage.files import private_folder, whole_file
from veilface.vision import reading

_LOSSLESS = {
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".pgm": "PPM",
    ".ppm": "PPM",
}
_WITH_ALPHA = ("PNG", "TIFF")
_MAX_BYTES = 5 * reading.MAX_PIXELS  # An encrypted picture does not compress.
_LOSS = "a lossy format changes pixels, and each comes out as noise somewhere else"


def convert(
    source: Path,
    target: Path,
    cipher: Cipher,
    *,
    decrypt: bool,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Iterator[Path | Skipped]:
    """Yield each file that was written, or why not. A folder gives a folder of PNGs."""
    if not source.exists():
        raise InvalidInputError(f"{source}: cannot read it, as there is no such file or folder")
    if not source.is_dir():
        target = target / f"{source.stem}.png" if target.is_dir() else target
        yield _convert(source, target, cipher, decrypt, overwrite)
        return
    if target.resolve().is_relative_to(source.resolve()):
        raise InvalidInputError(f"{target} is within {source}; choose a folder outside it")
    files, skipped = list_files(source)
    if not files:
        raise InvalidInputError(f"{source} holds no pictures")
    yield from skipped
    stems = Counter(path.with_suffix("") for path in files)
    for done, path in enumerate(files, 1):
        name = path.stem if stems[path.with_suffix("")] == 1 else path.name  # a.jpg beside a.bmp
        output = target / path.parent.relative_to(source) / f"{name}.png"
        try:
            private_folder(output.parent)
            yield _convert(path, output, cipher, decrypt, overwrite)
        except (PhotoError, InvalidInputError) as error:
            yield Skipped(str(path), "invalid", getattr(error, "problem", str(error)))
        if progress:
            progress(done, len(files))


def _convert(source: Path, target: Path, cipher: Cipher, decrypt: bool, overwrite: bool) -> Path:
    kind = _LOSSLESS.get(target.suffix.lower())
    if kind is None:
        raise InvalidInputError(f"{target} must end in .png, .tif, .bmp, .pgm or .ppm: {_LOSS}")
    if target.exists() and (not overwrite or (source.exists() and target.samefile(source))):
        raise InvalidInputError(f"{target} exists; --overwrite replaces any file but the input")
    pixels, stored_as = reading.channels(source, _MAX_BYTES)
    if decrypt and stored_as not in _LOSSLESS.values():
        raise InvalidInputError(f"{source} is {stored_as}, and cannot be decrypted: {_LOSS}")
    picture = Image.fromarray(cipher.decrypt(pixels) if decrypt else cipher.encrypt(pixels))
    if picture.has_transparency_data and kind not in _WITH_ALPHA:
        raise InvalidInputError(f"{target} could not keep the transparency; use .png or .tif")
    with whole_file(target) as file:
        picture.save(file, kind, compress_level=1 if decrypt else 0)
    return target
