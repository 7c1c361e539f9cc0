import io
import time
import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import veilface
from tests.support.data import people
from tests.support.pictures import face, saved, scene
from tests.support.quorum import at_cosine, unit_vectors
from veilface import Gallery, InvalidInputError
from veilface.core.names import clean_name
from veilface.core.policy import Policy, Purpose

ADA, BOB, EVE = people()[:3]
V = unit_vectors(0, 12)


def told(decision):
    assert bool(decision) is decision.accepted is (decision.reason == "match")
    return decision.reason, decision.person


def test_verify_and_identify(staff):
    assert told(staff.verify("Ada", ADA[5])) == ("match", "Ada")
    assert told(staff.verify("Ada", BOB[5])) == ("no_match", None)
    assert told(staff.identify(BOB[5])) == ("match", "Bob")
    assert told(staff.identify(EVE[5])) == ("no_match", None)
    assert staff.verify("Nobody", ADA[5]) == staff.verify("Bob", ADA[5])


def test_permissions(staff):
    assert told(staff.verify("Ada", ADA[5], resource="lab")) == ("match", "Ada")
    assert told(staff.verify("Bob", BOB[5], resource="lab")) == ("not_allowed", None)
    assert told(staff.verify("Bob", EVE[5], resource="lab")) == ("no_match", None)
    assert told(staff.identify(BOB[5], resource="lab")) == ("no_match", None)
    assert [staff.allow("Bob", " lab"), staff.allow("Bob", "lab")] == [True, False]
    assert told(staff.identify(BOB[5], resource="lab")) == ("match", "Bob")
    assert [staff.deny("Bob", "lab"), staff.deny("Bob", "lab")] == [True, False]
    assert not staff.identify(BOB[5], resource="lab")
    assert not staff.identify(ADA[5], resource="roof")
    with pytest.raises(InvalidInputError, match="empty"):  # Never taken for "anywhere".
        staff.verify("Bob", BOB[5], resource="")


def test_nobody_passes_from_the_background(staff):
    picture = scene((640, 480), (face(2), (300, 240)), (face(0, scale=1), (550, 100)))
    assert not staff.verify("Ada", picture)
    assert not staff.identify(picture)


def test_enrolment_takes_one_photo_or_several_of_any_kind(staff):
    photos = [io.BytesIO(saved(face(2, 0))), np.asarray(face(2, 1)), b"junk"]
    done = staff.enroll("Eve", iter(photos), allow="roof")
    assert (done.photos, [(s.photo, s.reason) for s in done.skipped]) == (
        2,
        [("photo 3", "unreadable")],
    )
    assert staff.enroll("Eve", np.asarray(face(2, 2)), add=True).photos == 1
    assert [(p.name, p.templates, p.allow) for p in staff.people()] == [
        ("Ada", 1, ("lab",)),
        ("Bob", 1, ()),
        ("Eve", 2, ("roof",)),
    ]


@pytest.mark.parametrize(
    ("name", "photos", "options", "error", "words"),
    [
        ("Ada", ADA[4:5], {}, veilface.AlreadyEnrolledError, "--add"),
        ("Ada 2", ADA[4:6], {}, veilface.DuplicateFaceError, "as Ada.*--twin"),
        ("Bob", ADA[4:6], {"replace": True}, veilface.DuplicateFaceError, "as Ada"),
        ("Bob", EVE[:2], {"add": True}, veilface.DifferentPeopleError, "pass as Bob"),
        ("Eve", [*EVE[:3], people()[3][7]], {}, veilface.DifferentPeopleError, "8.pgm unlike"),
        ("Eve", EVE[:2] + people()[3][:2], {}, veilface.DifferentPeopleError, "different"),
        ("Eve", [Image.new("RGB", (99, 99), "white")], {}, veilface.NoFaceError, "no face"),
        ("Eve", [], {}, InvalidInputError, "from 1"),
        ("Eve", EVE[:1], {"add": True, "replace": True}, InvalidInputError, "not both"),
    ],
)
def test_a_refused_enrolment_changes_nothing(staff, name, photos, options, error, words):
    before = staff.people()
    with pytest.raises(error, match=words):
        staff.enroll(name, photos, allow="vault", **options)
    assert staff.people() == before
    assert staff.verify("Bob", BOB[5])


def test_twins_can_verify_but_are_ambiguous_to_identify(staff):
    staff.enroll("Twin", ADA[3:5], twin=True)
    assert told(staff.identify(ADA[5])) == ("ambiguous", None)
    assert staff.verify("Twin", ADA[5])
    assert told(staff.identify(ADA[5], resource="lab")) == ("match", "Ada")


def test_adding_needs_a_face_that_passes_or_an_explicit_waiver(staff):
    eve = staff.recognizer.describe(EVE[0], enrolling=True)
    staff.enroll_vectors(["Nearly"], [at_cosine(eve / np.linalg.norm(eve), 0.42)])
    with pytest.raises(veilface.DifferentPeopleError, match="--new-look"):
        staff.enroll("Nearly", EVE[0], add=True)
    assert not staff.enroll("Nearly", EVE[0], add=True, new_look=True).new
    assert [decision.person for decision in staff.identify_each(str(EVE[4]))] == ["Nearly"]


def test_replace_keeps_permissions_and_drops_the_old_face(staff):
    staff.enroll("Ada", EVE[:3], replace=True)
    assert staff.verify("Ada", EVE[5], resource="lab")
    assert not staff.identify(ADA[5])


def test_a_person_has_at_most_ten_templates(vector_gallery):
    vector_gallery.enroll_vectors(["Ada"] * 10, V[:10])
    assert [vector_gallery.identify_vector(v).person for v in V[:11]] == ["Ada"] * 10 + [None]
    with pytest.raises(veilface.EnrolmentRefusedError, match="limit is 10"):
        vector_gallery.enroll_vectors(["Bob", "Ada"], V[10:], add=True)
    assert [person.name for person in vector_gallery.people()] == ["Ada"]


def test_thresholds_rise_with_the_templates_searched(vector_gallery):
    policy = Policy(0.48, 0.5, 0.3)
    rising = [policy.threshold(Purpose.IDENTIFY, n) for n in (0, 100, 10**4, 10**6, 10**20)]
    assert rising == pytest.approx([0.5, 0.5, 0.6, 0.7, 0.99])

    vector_gallery.enroll_vectors(["Ada"], V[:1], allow="lab")
    probe = at_cosine(V[0], 0.54)
    assert vector_gallery.identify_vector(probe)
    vector_gallery.enroll_vectors(map(str, range(5000)), unit_vectors(1, 5000))
    assert not vector_gallery.identify_vector(probe)
    assert vector_gallery.identify_vector(probe, resource="lab")
    assert vector_gallery.verify_vector("Ada", probe)
    assert not vector_gallery.verify_vector("Ada", at_cosine(V[0], 0.48))


def test_a_large_gallery_with_holes_names_the_right_people(vector_gallery, folder):
    vectors = unit_vectors(2, 17_000)
    vector_gallery.enroll_vectors(map(str, range(16_000)), vectors[:16_000], allow="hall")
    vector_gallery.enroll_vectors(map(str, range(16_000, 17_000)), vectors[16_000:], allow="hall")
    gone, kept = [0, 1024, 16_383, 16_999], [1, 1023, 16_384, 16_998]
    for number in gone:
        vector_gallery.forget(str(number))
    vector_gallery.enroll_vectors(["new", "newer"], V[:2])  # They take freed slots.
    with Gallery.open(folder) as reopened:
        for gallery in (vector_gallery, reopened):
            assert all(gallery.verify_vector(str(number), vectors[number]) for number in kept)
            for resource in (None, "hall"):
                found = [
                    gallery.identify_vector(vectors[n], resource=resource) for n in gone + kept
                ]
                assert [d.person for d in found] == [None] * 4 + [str(number) for number in kept]
            assert gallery.identify_vector(V[1]).person == "newer"
            assert not gallery.identify_vector(V[1], resource="hall")


@pytest.mark.parametrize("dimensions", [3, 50, 512])
def test_vectors_of_any_width_and_length(folder, dimensions):
    vectors = unit_vectors(3, 1, dimensions) * [[1e200], [-1e-200]]
    with Gallery.create(folder, dimensions=dimensions, threshold=0.9) as gallery:
        gallery.enroll_vectors(["up", "down"], vectors)
        assert [gallery.identify_vector(list(v)).person for v in vectors] == ["up", "down"]
        with pytest.raises(InvalidInputError, match="no model"):
            gallery.identify(ADA[0])


@pytest.mark.parametrize(
    ("vector", "cause"),
    [
        (np.zeros(128), "zeros"),
        (np.r_[V[0][1:], np.nan], "NaN"),
        (np.r_[V[0][1:], -np.inf], "infinity"),
        (V[0][1:], "128 values|one length"),
        (["a"] * 128, "real numbers"),
        (V[0] * 1j, "real numbers"),
    ],
)
def test_bad_vectors_are_refused(vector_gallery, vector, cause):
    with pytest.raises(InvalidInputError, match=cause):
        vector_gallery.identify_vector(vector)
    with pytest.raises(InvalidInputError, match=cause):
        vector_gallery.enroll_vectors(["Ada", "Bob"], [V[0], vector])
    assert vector_gallery.people() == []


@pytest.mark.parametrize(
    "options",
    [
        {"dimensions": 513, "threshold": 0.5},
        {"dimensions": 128},
        {"dimensions": 128, "threshold": 0},
        {"dimensions": 128, "threshold": 1},
        {"threshold": float("nan")},
        {"method": "plain"},
        {"profile": "paper"},
    ],
)
def test_unsound_settings_make_no_gallery(folder, options):
    with pytest.raises(InvalidInputError):
        Gallery.create(folder, **options)
    assert not folder.exists()


def test_names_in_any_script_and_spelling(vector_gallery):
    names = ["Zoë Müller", "李 明", 'O\'Brien "Bob"', "../a/b", "x'; DROP TABLE people;--", "007"]
    vector_gallery.enroll_vectors(names, V[:6])
    for name, vector in zip(names, V, strict=False):
        spelt = f" {unicodedata.normalize('NFD', name)} ".replace(" ", "\u00a0")
        assert vector_gallery.verify_vector(spelt, vector).person == name


@given(st.text(st.characters(codec=None), max_size=220))
def test_cleaning_a_name_is_idempotent_or_refuses(text):
    try:
        name = clean_name(text)
    except InvalidInputError:
        return
    assert clean_name(name) == name == clean_name(unicodedata.normalize("NFD", text))
    assert name.encode()
    assert len(name.splitlines()) == 1


@pytest.mark.parametrize("name", ["Ada", "Nobody"])
def test_failures_are_spaced_and_then_locked(vector_gallery, monkeypatch, name):
    clock = [time.time()]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    vector_gallery.enroll_vectors(["Ada", "Bob"], V[:2])

    def attempt(after, vector=V[5]):
        clock[0] += after
        return vector_gallery.verify_vector(name, vector)

    assert [attempt(0).reason for _ in range(6)] == ["no_match"] * 5 + ["locked"]
    assert attempt(28.5, V[0]).message.endswith("try again in 2 s")
    assert vector_gallery.verify_vector("Bob", V[1])
    assert [attempt(31).reason for _ in range(46)] == ["no_match"] * 45 + ["locked"]
    assert "unlock" in attempt(10**6, V[0]).message
    if name == "Ada":
        vector_gallery.unlock("Ada")
        assert attempt(0, V[0])


def test_a_success_resets_the_count_and_an_unusable_photo_adds_nothing(staff):
    for _ in range(2):
        assert [staff.verify("Ada", BOB[4]).reason for _ in range(4)] == ["no_match"] * 4
        with pytest.raises(veilface.UnreadablePhotoError):
            staff.verify("Ada", b"junk")
        assert staff.verify("Ada", ADA[4])


def test_a_change_of_policy_is_audited_and_reaches_other_openers(vector_gallery, folder):
    vector_gallery.enroll_vectors(["Ada"], V[:1])
    assert vector_gallery.verify_vector("Ada", at_cosine(V[0], 0.6))
    with Gallery.open(folder) as other:
        other.set_policy(replace(other.policy(), verify=0.7))
        assert other.audit()[-1].event == "policy"
        with pytest.raises(InvalidInputError):
            other.set_policy(replace(other.policy(), verify=-1))
    assert not vector_gallery.verify_vector("Ada", at_cosine(V[0], 0.6))


def test_wrong_folders_and_names_are_told_apart(vector_gallery, folder):
    with pytest.raises(veilface.GalleryExistsError):
        Gallery.create(folder, dimensions=8, threshold=0.5)
    with pytest.raises(veilface.GalleryNotFoundError):
        Gallery.open(folder / "typo")
    with pytest.raises(veilface.UnknownPersonError):
        vector_gallery.forget("Nobody")
    vector_gallery.close()
    with pytest.raises(veilface.UnavailableError, match="closed"):
        vector_gallery.identify_vector(V[0])
