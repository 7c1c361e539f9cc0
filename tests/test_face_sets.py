"""The default settings on the public face sets."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.support.command import veilface
from tests.support.data import FACE_SETS, needs
from tests.support.models import recognizer
from veilface import Gallery, Key, PhotoError
from veilface.authority.desk import Desk
from veilface.authority.roster import Mode
from veilface.bulk.parallel import each_photo
from veilface.edge.turning import rotation
from veilface.evaluation import FaceSet
from veilface.vaults.shared.quantising import integer_threshold, quantise

UNDECIDED = {"unreadable", "no_face", "several_faces", "poor_quality"}


@pytest.mark.parametrize("name", [pytest.param(name, marks=needs(name)) for name in ("orl", "gt")])
def test_half_enrolled_from_three_photos(name, folder, tmp_path):
    """The enrolled half is the one that nothing was tuned on."""
    persons = sorted(path for path in (FACE_SETS / name).iterdir() if path.is_dir())
    photos = {person.name: sorted(person.iterdir()) for person in persons}
    members = [person.name for person in persons[len(persons) // 2 :]]
    rows = [f"{member},{photo}" for member in members for photo in photos[member][:3]]
    (tmp_path / "people.csv").write_text("\n".join(["name,photo", *rows]))
    report = veilface("import", tmp_path / "people.csv", "--gallery", folder, "--json").records[0]
    assert report["enrolled"] == members

    trials = [(who, p) for who, own in photos.items() for p in own[3 * (who in members) :]]
    records = veilface("identify", *(p for _, p in trials), "--gallery", folder, "--json").records
    tally = Counter()
    for (who, _), record in zip(trials, records, strict=True):
        group = "member" if who in members else "stranger"
        tally[group] += 1
        tally[group, "right" if record["person"] == who else record["reason"]] += 1
        tally["undecided"] += record["reason"] in UNDECIDED
    print(name, dict(tally))
    assert tally["member", "right"] >= 0.96 * tally["member"]
    assert tally["member", "match"] == 0
    assert tally["stranger", "match"] <= tally["stranger"] / 200
    assert tally["undecided"] + len(report["skipped"]) < 0.02 * (len(trials) + len(rows))


@pytest.fixture(scope="module")
def lfw_pairs():
    faces = FaceSet.read(FACE_SETS / "lfw", FACE_SETS / "lfw" / "pairs.txt")
    pairs = zip(faces.pairs.first, faces.pairs.second, strict=True)
    return [(faces.photos[first], faces.photos[second]) for first, second in pairs]


@needs("lfw")
def test_under_2_percent_of_lfw_is_refused(lfw_pairs):
    photos = sorted({photo for pair in lfw_pairs for photo in pair})
    results = each_photo(recognizer().finder.find, photos)
    refused = Counter(result.reason for result in results if isinstance(result, PhotoError))
    print(len(photos), dict(refused))
    assert refused.total() < 0.02 * len(photos)


@pytest.fixture(scope="module")
def lfw_vectors(lfw_pairs):
    """Both sides of every pair. No quality check leaves any out."""
    photos = sorted({photo for pair in lfw_pairs for photo in pair})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("veilface.vision.faces.check_quality", lambda face: None)
        described = each_photo(lambda photo: recognizer().describe(photo, central=True), photos)
        vectors = dict(zip(photos, described, strict=True))
    return [np.array([vectors[pair[side]] for pair in lfw_pairs]) for side in (0, 1)]


@needs("lfw")
def test_protected_decisions_equal_plaintext_on_all_lfw_pairs(lfw_vectors, folder):
    enrolled, probes = lfw_vectors
    scores = np.vecdot(quantise(enrolled).astype(int), quantise(probes).astype(int))
    threshold = recognizer().policy.verify

    with Gallery.create(folder, dimensions=128, threshold=threshold) as gallery:
        gallery.enroll_vectors(map(str, range(3000)), enrolled)
        decisions = [bool(gallery.verify_vector(str(n), probe)) for n, probe in enumerate(probes)]
    assert decisions == (scores >= integer_threshold(threshold)).tolist()
    assert 1300 < sum(decisions) <= 1500
    assert np.abs(scores / 127**2 - np.vecdot(enrolled, probes)).max() < 0.015


@needs("lfw")
def test_a_personal_key_costs_nothing_and_nothing_passes_without_it(lfw_pairs, lfw_vectors, folder):
    same = [one.parent == other.parent for one, other in lfw_pairs]
    enrolled, probes = (vectors[same] for vectors in lfw_vectors)
    keys = [Key(number.to_bytes(32)) for number in range(len(probes))]
    threshold = recognizer().policy.verify
    plain = np.vecdot(quantise(enrolled).astype(int), quantise(probes).astype(int))
    missed_plain = np.mean(plain < integer_threshold(threshold))

    with Gallery.create(folder, dimensions=128, threshold=threshold) as gallery:
        gallery.set_policy(replace(gallery.policy(), free_failures=99, lock_after=99))
        turned = [rotation(key, 128) @ vector for key, vector in zip(keys, enrolled, strict=True)]
        offer = replace(gallery._edge.vectors(turned, len(keys)), keyed=True)
        gallery._ask(Desk.enrol, offer, [str(number) for number in range(len(keys))], Mode.NEW, ())

        def attempt(number, key):
            return gallery.verify_vector(str(number), probes[number], key=key).reason

        missed_keyed = np.mean([attempt(n, key) != "match" for n, key in enumerate(keys)])
        others = [None, *(Key(bytes([1 + n]) * 32) for n in range(6))]
        reasons = Counter(attempt(n, key) for n in range(len(keys)) for key in others)
    print(f"missed: {missed_plain:.2%} without keys, {missed_keyed:.2%} with", dict(reasons))
    assert abs(missed_keyed - missed_plain) < 0.005
    assert reasons == {"no_match": 10_500}
