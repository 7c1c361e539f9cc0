"""The method on real faces, alone and in a gallery."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

from tests.support.data import FACE_SETS, needs, people
from veilface import Gallery, InvalidInputError, NoFaceError, PhotoError
from veilface.evaluation.facesets import FaceSet
from veilface.experiments.arbbpnn.measures import claims, named_rightly
from veilface.recognizers.arbbpnn import extension, paper
from veilface.recognizers.arbbpnn.profiles import LEVELS, profile_named
from veilface.recognizers.arbbpnn.recognizer import load

PROFILES = [None, "crops", "paper", "paper-crops"]
_random = np.random.default_rng(0)
NOT_FACES = {
    "flat": np.full((112, 92, 3), (200, 150, 120), np.uint8),
    "black": np.zeros((112, 92, 3), np.uint8),
    "white": np.full((112, 92, 3), 255, np.uint8),
    "one pixel": np.full((1, 1, 3), 90, np.uint8),
    "tiny": _random.integers(256, size=(4, 3, 3), dtype=np.uint8),
    "a line": _random.integers(256, size=(1, 400, 3), dtype=np.uint8),
    "noise": _random.integers(256, size=(112, 92, 3), dtype=np.uint8),
    "saturated": 255 * _random.integers(2, size=(112, 92, 3), dtype=np.uint8),
}


@cache
def recognizer(profile=None):
    return load(None, profile)


def described(faces, profile=None):
    return np.array([recognizer(profile).describe(photo) for photo in faces.photos])


def orl():
    return FaceSet.of({str(number): photos for number, photos in enumerate(people())})


@pytest.mark.parametrize("picture", NOT_FACES.values(), ids=NOT_FACES)
def test_what_is_no_face_has_finite_features_but_is_refused(picture):
    for features in (paper.features, extension.features):
        assert np.isfinite(features(picture)).all()
    for profile in PROFILES:
        with pytest.raises(PhotoError):
            recognizer(profile).describe(picture)


@needs("standard")
@pytest.mark.parametrize("profile", [None, "paper"])
def test_scenery_is_not_taken_for_a_crop(profile):
    scenery = Image.open(FACE_SETS / "standard" / "goldhill_256.png").resize((92, 112))
    with pytest.raises(NoFaceError):
        recognizer(profile).describe(scenery)


@pytest.mark.parametrize(("profile", "rank1"), [(None, 0.99), ("crops", 0.97)])
def test_people_are_told_apart_and_no_stranger_passes(profile, rank1):
    faces, matcher = orl(), recognizer(profile).profile.matcher
    rows, everyone = described(faces, profile), np.ones(len(faces.photos), bool)
    others = ~np.eye(len(rows), dtype=bool)
    scored = claims(matcher, rows, faces.people, 5, everyone, everyone)
    threshold = recognizer(profile).policy.verify

    assert named_rightly(matcher.scores(rows, rows), faces.people, others).mean() >= rank1
    assert scored.curve().eer() <= 0.04
    assert scored.impostor.max() < threshold < np.quantile(scored.genuine, 0.75)


@needs("nuaa")
def test_the_threshold_is_above_every_stranger_at_one_webcam():
    faces = FaceSet.read(FACE_SETS / "nuaa" / "live")
    rows, everyone = described(faces), np.ones(len(faces.photos), bool)
    scored = claims(recognizer().profile.matcher, rows, faces.people, 5, everyone, everyone)
    assert scored.impostor.max() < recognizer().policy.verify


@needs("gt")
def test_a_grey_probe_works_against_colour_templates(folder):
    ada, bob = (sorted((FACE_SETS / "gt" / name).iterdir()) for name in ("s30", "s31"))
    with Gallery.create(folder, method="arbbpnn") as gallery:
        gallery.enroll("Ada", ada[1:6])
        gallery.enroll("Bob", bob[1:6])
        grey = Image.open(ada[0]).convert("L")
        assert gallery.identify(grey).person == "Ada"
        assert not gallery.verify("Bob", grey)


def test_where_either_picture_is_grey_colour_does_not_count():
    grey = recognizer().crop(people()[0][0])
    light = np.linspace((1, 0.8, 0.6), (0.7, 0.9, 1), grey.shape[1])
    tinted = [(grey * tint).astype(np.uint8) for tint in (light, light[::-1])]
    rows = np.array([extension.features(crop) for crop in (grey, *tinted)])
    scores = recognizer().profile.matcher.scores(rows, rows)

    assert scores.diagonal() == pytest.approx(1, abs=1e-4)
    assert scores[0, 1:].min() > 0.97
    structure = rows[:, : extension.PROJECTED["structure"]]
    assert scores[0] == pytest.approx(structure @ structure[0], abs=1e-5)
    assert scores[1, 2] < structure[1] @ structure[2] - 0.02


def test_a_gallery_accepts_its_own_and_refuses_the_rest(folder):
    ada, bob, stranger = people()[1:4]
    with Gallery.create(folder, method="arbbpnn") as gallery:
        gallery.enroll("Ada", ada[:5], allow=["lab"])
        gallery.enroll("Bob", bob[:5])
        template = gallery.recognizer.describe(ada[0])
    with Gallery.open(folder) as gallery:
        assert sum(bool(gallery.verify("Ada", photo, resource="lab")) for photo in ada[5:]) >= 3
        assert not any(gallery.verify("Ada", photo) for photo in bob[5:9])
        assert not any(gallery.identify(photo) for photo in stranger)
    stored = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    assert template[:4].tobytes() not in stored


def test_the_papers_rule_accepts_only_the_very_picture(folder):
    ada, bob = people()[:2]
    with Gallery.create(folder, method="arbbpnn", profile="paper", threshold=0.01) as gallery:
        gallery.enroll("Ada", ada[0])
        assert gallery.enroll("Bob", bob[:3]).photos == 3
        assert gallery.identify(ada[0]).person == "Ada"
        assert not any(gallery.identify(photo) for photo in [*ada[1:], *bob[3:]])


def test_each_profile_has_its_own_fingerprint_and_crops_need_no_model(tmp_path):
    assert len({recognizer(profile).tie.fingerprint for profile in PROFILES}) == len(PROFILES)
    assert extension.projections().digest in recognizer().tie.fingerprint
    assert load(tmp_path, "crops").describe(people()[0][0]).shape == (extension.DIMENSIONS,)
    with pytest.raises(InvalidInputError, match="no profile 'best'"):
        load(None, "best")


@pytest.mark.parametrize("name", [None, "crops"])
def test_a_larger_calibrated_level_admits_more(name):
    thresholds = [profile_named(name).threshold(level) for level in sorted([*LEVELS, 0.02])]
    assert (np.diff(thresholds) < 0).all()
    assert thresholds[0] < profile_named(name).policy.verify
