import io
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from tests.support.data import FACE_SETS, needs
from tests.support.pictures import face, saved
from veilface import UnreadablePhotoError
from veilface.vision.reading import decode, load

pytestmark = pytest.mark.filterwarnings("ignore:::PIL")
CLEAN = face()
GREY = CLEAN.convert("L")


def read(photo):
    return decode(load(photo))[0]


def assert_shows(photo, expected=CLEAN):
    pixels, wanted = read(photo), np.asarray(expected.convert("RGB"), int)
    assert (pixels.shape, pixels.dtype) == (wanted.shape, np.uint8)
    assert np.abs(pixels - wanted).mean() < 3


def heic(picture, **options):
    file = io.BytesIO()
    pillow_heif.from_pillow(picture).save(file, quality=90, **options)
    return file.getvalue()


FILES = {
    "jpeg": lambda: saved(CLEAN, "JPEG", quality=92),
    "progressive": lambda: saved(CLEAN, "JPEG", quality=92, progressive=True),
    "cmyk": lambda: saved(CLEAN.convert("CMYK"), "JPEG", quality=92),
    "mpo": lambda: saved(CLEAN, "MPO", quality=92, save_all=True, append_images=[face(1)]),
    "alpha": lambda: saved(CLEAN.convert("RGBA")),
    "palette": lambda: saved(CLEAN.quantize()),
    "gif": lambda: saved(CLEAN, "GIF", save_all=True, append_images=[face(1)]),
    "webp": lambda: saved(CLEAN, "WEBP", quality=92),
    "avif": lambda: saved(CLEAN, "AVIF", quality=92),
    "heic": lambda: heic(CLEAN),
    "tiff": lambda: saved(CLEAN, "TIFF", compression="tiff_lzw"),
    "bmp": lambda: saved(CLEAN, "BMP"),
    "ppm": lambda: saved(CLEAN, "PPM"),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_is_read_by_its_content(kind, tmp_path):
    path = tmp_path / "фото 照片.JPG"
    path.write_bytes(FILES[kind]())
    assert_shows(path)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_grey_and_16_bits_are_scaled_not_clipped(format):
    assert_shows(saved(GREY, format), GREY)
    assert_shows(saved(Image.fromarray(np.asarray(GREY).astype(np.uint16) * 257), format), GREY)


# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC"])
def test_all_orientations_come_out_upright(orientation, format):
    stored, exif = Image.fromarray(STORED[orientation](np.asarray(CLEAN))), Image.Exif()
    exif[0x0112] = orientation
    if format == "HEIC":
        assert_shows(heic(stored, exif=exif.tobytes()))
    else:
        data = saved(stored, format, exif=exif, **({} if format == "TIFF" else {"quality": 92}))
        assert_shows(data)
        assert_shows(Image.open(io.BytesIO(data)))


def test_what_is_transparent_is_not_seen():
    hidden = CLEAN.convert("RGBA")
    hidden.putalpha(0)
    assert (read(saved(hidden)) == 255).all()


def test_every_kind_of_photo_argument(tmp_path):
    path = tmp_path / "a.png"
    path.write_bytes(data := saved(CLEAN))
    with path.open("rb") as file:
        for photo in (path, str(path), data, bytearray(data), io.BytesIO(data), file, CLEAN):
            assert_shows(photo)


def test_arrays_of_any_layout_are_read_and_left_alone():
    rgb = np.array(CLEAN)
    frozen = rgb.copy()
    frozen.flags.writeable = False
    reversed_twice = rgb[::-1, :, ::-1].copy()[::-1, :, ::-1]
    strided = rgb.repeat(2, axis=1)[:, ::2]
    rgba = np.asfortranarray(CLEAN.convert("RGBA"))
    for array in (rgb, frozen, np.asfortranarray(rgb), reversed_twice, strided, rgba):
        before = array.copy()
        assert_shows(array)
        assert (array == before).all()
    assert_shows(np.asarray(GREY), GREY)
    assert_shows(np.asarray(GREY)[..., None], GREY)


def png_claiming(width, height):
    """A header with no pixels behind it, so that it can only be refused before decoding."""
    data = saved(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">2I", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: np.asarray(CLEAN) / 255, "uint8"),
        (lambda: np.full((9, 9, 3), np.nan), "uint8"),
        (lambda: np.zeros((3, 90, 90), np.uint8), "height, width"),
        (lambda: np.zeros((0, 9, 3), np.uint8), "no pixels"),
        (lambda: np.broadcast_to(np.uint8(0), (10_001, 10_000, 3)), "100 megapixels"),
        (lambda: png_claiming(10_001, 10_000), "100 megapixels"),
        (lambda: png_claiming(60_000, 60_000), "100 megapixels"),
        (lambda: bytes(50_000_001), "50 MB"),
        (lambda: io.BytesIO(bytes(50_000_001)), "50 MB"),
        (lambda: b"", "empty"),
        (lambda: b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a JPEG"),
        (lambda: FILES["jpeg"]()[:3000], "cut short"),
        (lambda: saved(CLEAN.convert("F"), "TIFF"), "floating-point"),
        (lambda: "nowhere.jpg", "No such file"),
        (lambda: ".", "directory"),
        (lambda: "a\0.jpg", "null"),
        (lambda: io.StringIO("text"), "binary file"),
        (lambda: None, "NoneType"),
    ],
)
def test_bad_input_is_refused_with_its_cause(make, cause):
    with pytest.raises(UnreadablePhotoError, match=cause):
        read(make())


@pytest.mark.parametrize("kind", FILES)
def test_damaged_files_give_pixels_or_our_error(kind):
    data = FILES[kind]()

    @settings(max_examples=25)
    @given(st.integers(0, 400), st.binary(min_size=1, max_size=4), st.integers(1, len(data)))
    def check(at, junk, length):
        try:
            pixels = read((data[:at] + junk + data[at + len(junk) :])[: max(length, at)])
        except UnreadablePhotoError:
            return
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)

    check()


@needs("formats")
def test_other_programs_files_are_all_read():
    files = [path for path in (FACE_SETS / "formats").glob("*/*") if "LICENSE" not in path.name]
    assert len(files) > 40
    for path in files:
        assert read(path).shape[2] == 3, path
