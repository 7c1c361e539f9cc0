import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from tests.support.data import people
from tests.support.models import MODELS, recognizer
from tests.support.pictures import face, saved, scene
from veilface import NoFaceError, PoorQualityError, SeveralFacesError
from veilface.core.face import Face
from veilface.vision import geometry
from veilface.vision.detection import Detector
from veilface.vision.models.catalogue import SFACE, YUNET_FILE, load_detector
from veilface.vision.models.graphs import plain_graph
from veilface.vision.models.runtime import Network
from veilface.vision.quality import check_quality


def likeness(photo, other=None):
    return recognizer().describe(photo) @ recognizer().describe(face() if other is None else other)


SAME_FACE = {
    "filling the frame": lambda: face().crop((14, 50, 170, 215)),
    "very large": lambda: face(scale=20),
    "small in a large scene": lambda: scene((4000, 3000), (face(scale=1.2), (3100, 700))),
    "in a 50-megapixel JPEG": lambda: saved(
        scene((8200, 6150), (face(scale=14), (4000, 3000))), "JPEG"
    ),
    "small in a large JPEG": lambda: saved(
        scene((4000, 3000), (face(scale=1.2), (900, 2100))), "JPEG"
    ),
    "in a strip": lambda: scene((3000, 230), (face(), (2000, 115))),
    "with a bystander": lambda: scene(
        (640, 480), (face(), (320, 240)), (face(1, scale=1), (560, 90))
    ),
    "leaning": lambda: scene((640, 480), (face(), (320, 240))).rotate(25, Image.BICUBIC),
}


@pytest.mark.parametrize("picture", SAME_FACE)
def test_the_face_is_found_wherever_it_is(picture):
    assert likeness(SAME_FACE[picture]()) > 0.8


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_picture_needs_no_exif(degrees):
    for person in range(8):
        for picture in (face(person), scene((640, 480), (face(person), (300, 250)))):
            assert likeness(picture.rotate(degrees, expand=True), picture) > 0.8, person


@pytest.mark.parametrize("degrees", [0, 90, 180])
@pytest.mark.parametrize("centres", [(180, 460), (320, 540)])
@pytest.mark.parametrize("scale", [0.9, 1.3, 2])
def test_two_equal_faces_are_refused_even_if_one_is_central(degrees, centres, scale):
    left, right = ((face(0, scale=scale), (x, 240)) for x in centres)
    with pytest.raises(SeveralFacesError, match="crop"):
        recognizer().describe(scene((640, 480), left, right).rotate(degrees, expand=True))


def test_the_central_face_can_be_asked_for():
    pair = scene((640, 480), (face(0, scale=1.5), (320, 240)), (face(1), (540, 240)))
    assert recognizer().describe(pair, central=True) @ recognizer().describe(face()) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (2, 5000), (5000, 3), (480, 640)])
def test_noise_shows_no_face(shape):
    with pytest.raises(NoFaceError, match="no face"):
        recognizer().describe(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))


def test_a_dark_frame_says_so_and_the_error_names_the_file(tmp_path):
    Image.new("RGB", (640, 480), (4, 4, 4)).save(path := tmp_path / "night.jpg")
    with pytest.raises(NoFaceError, match=r"night\.jpg: .*dark"):
        recognizer().describe(path)


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda picture: picture.resize((37, 45), Image.LANCZOS), "come closer"),
        (lambda picture: picture.filter(ImageFilter.GaussianBlur(7)), "hold still"),
        (lambda picture: cv2.blur(np.asarray(picture), (29, 1)), "hold still"),
        (lambda picture: picture.point(lambda value: value * 0.16), "add light"),
        (lambda picture: picture.convert("L").point(lambda value: value * 2.3), "less light"),
        (lambda picture: picture.point(lambda value: 30 + value * 0.17), "washed out"),
    ],
)
def test_a_poor_face_is_refused_with_advice(spoil, advice):
    with pytest.raises(PoorQualityError, match=advice):
        recognizer().describe(spoil(face()))


@pytest.mark.parametrize(("shift", "advice"), [((21, 0), "straight"), ((0, 12), "eye level")])
def test_a_head_turned_too_far_is_refused_with_advice(shift, advice):
    found = recognizer().finder.find(face())
    landmarks = geometry.TEMPLATE.copy()
    landmarks[2] += shift
    with pytest.raises(PoorQualityError, match=advice):
        check_quality(Face(found.crop, landmarks, found.width))


@given(st.floats(0.05, 20), st.floats(-3.14, 3.14), st.complex_numbers(max_magnitude=5000))
def test_fit_recovers_any_similarity(scale, angle, shift):
    matrix = geometry.similarity(scale * np.exp(1j * angle), shift)
    moved = geometry.carry(matrix, geometry.TEMPLATE)
    assert np.allclose(geometry.fit(geometry.TEMPLATE, moved), matrix, atol=1e-6)
    assert np.allclose(geometry.carry_back(matrix, moved), geometry.TEMPLATE, atol=1e-6)


@pytest.mark.parametrize("scale", [1, 0.5, 0.3, 0.1])
def test_cutting_keeps_positions_at_any_reduction(scale):
    picture = np.zeros((900, 1100, 3), np.uint8)
    picture[431:472, 611:652] = 255
    matrix = geometry.similarity(scale * 1j, 40 + 30j - scale * 1j * (631 + 451j))
    moments = cv2.moments(geometry.cut(picture, matrix, 80, 80)[..., 0])
    assert np.allclose(
        [moments["m10"], moments["m01"]] / np.float64(moments["m00"]), [40, 30], atol=0.1
    )


def test_the_8_bit_embedder_agrees_with_the_published_one():
    published = Network(plain_graph((MODELS / SFACE.file).read_bytes()), "float")
    cosines = []
    for photos in people():
        found = recognizer().finder.find(photos[0])
        exact = published.run(found.crop.transpose(2, 0, 1)[None].astype(np.float32))[0][0]
        cosines.append(recognizer().embed(found) @ exact / np.linalg.norm(exact))
    assert min(cosines) > 0.98
    assert np.mean(cosines) > 0.99


def test_detection_agrees_with_opencvs():
    picture = np.asarray(scene((640, 480), (face(), (200, 240)), (face(1, scale=1), (500, 150))))
    theirs = cv2.FaceDetectorYN.create(str(MODELS / YUNET_FILE), "", (640, 480), 0.8)
    expected = theirs.detect(picture[..., ::-1].copy())[1]
    found = Detector(load_detector(MODELS)[1]).detect(picture, 0.8)
    assert len(found) == len(expected) == 2
    for ours, row in zip(found, expected, strict=True):
        assert np.allclose([*ours.box[0], *ours.box[1] - ours.box[0]], row[:4], atol=0.1)
        assert np.allclose([*ours.landmarks.ravel(), ours.confidence], row[4:], atol=0.1)
