import shutil
from dataclasses import replace

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import veilface
from tests.support.data import FACE_SETS, needs, people
from tests.support.stores import all_bytes, sql
from veilface import Gallery, Key
from veilface.core.methods import METHODS
from veilface.experiments.cipher_lda.crops import read_grey
from veilface.experiments.cipher_lda.reproduction import reproduce
from veilface.recognizers.cipher_lda.lda import paper_lda

KEY = Key(bytes(32))
MEMBERS, STRANGERS = people()[:11], people()[11:]


@pytest.fixture(scope="module")
def backups(tmp_path_factory):
    """A gallery of eleven for each profile, to restore a fresh copy from."""
    root = tmp_path_factory.mktemp("lda")
    rows = [f"p{n},{photo},lab" for n, photos in enumerate(MEMBERS) for photo in photos[:7]]
    (root / "people.csv").write_text("\n".join(["name,photo,allow", *rows]))
    for profile in (None, "paper"):
        with Gallery.create(
            root / f"of-{profile}", method="cipher-lda", profile=profile
        ) as gallery:
            assert len(gallery.import_(root / "people.csv", key=KEY).enrolled) == 11
            gallery.backup(root / str(profile), passphrase="passphrase")
    return root


@pytest.fixture
def gallery(backups, folder, request):
    file = backups / str(getattr(request, "param", None))
    with Gallery.restore(file, folder, passphrase="passphrase") as restored:
        yield restored


def named(gallery, photos, key=KEY):
    return [decision.person for decision in gallery.identify_each(photos, key=key)]


def test_the_papers_lda_is_scikit_learns():
    images = np.array([read_grey(p).ravel() for photos in people()[:6] for p in photos[:5]], float)
    labels = np.repeat(np.arange(6), 5)
    ours = paper_lda(images, labels)(images)
    theirs = LinearDiscriminantAnalysis().fit(images, labels).transform(images)
    ratios = np.abs(ours / theirs)
    assert np.allclose(ratios, ratios[0, 0], rtol=1e-4)


@pytest.mark.parametrize(("gallery", "least"), [(None, 16), ("paper", 3)], indirect=["gallery"])
def test_members_are_named_and_strangers_and_other_keys_are_not(gallery, least):
    found = [(f"p{n}", who) for n, own in enumerate(MEMBERS) for who in named(gallery, own[7:])]
    assert all(who in (truth, None) for truth, who in found)
    assert sum(who == truth for truth, who in found) >= least
    assert set(named(gallery, [photo for photos in STRANGERS for photo in photos])) == {None}
    at = next(at for at, (_, who) in enumerate(found) if who)
    claim = (found[at][0], MEMBERS[at // 3][7 + at % 3])
    assert gallery.verify(*claim, resource="lab", key=KEY)
    assert gallery.verify(*claim, resource="roof", key=KEY).reason == "not_allowed"
    for other in (replace(KEY, k=14), Key()):
        assert set(named(gallery, [photos[0] for photos in MEMBERS], other)) == {None}
    with pytest.raises(veilface.InvalidInputError, match="--key"):
        gallery.identify(MEMBERS[0][0])


@pytest.mark.parametrize("gallery", ["paper"], indirect=True)
def test_every_process_trains_the_same_forest(gallery, folder):
    with Gallery.open(folder) as other:
        rows = np.array(
            [gallery.recognizer.under(KEY).describe(p) for p in MEMBERS[0] + MEMBERS[1]]
        )
        noise = np.random.default_rng(0).permutation(rows.T).T
        votes = [g.recognizer.learn(rows, [0, 1, 2, 3] * 5).name(noise) for g in (gallery, other)]
    assert len(set(votes[0])) > 1
    assert (votes[0] == votes[1]).all()


def test_erasure_retrains_and_leaves_nothing(gallery, folder):
    assert named(gallery, MEMBERS[0][:1]) == ["p0"]
    ((sealed,),) = sql(folder, "vault", "SELECT sealed FROM records WHERE number = 1")
    face = gallery.recognizer.under(KEY).describe(MEMBERS[0][0])
    assert face[:16].tobytes() not in all_bytes(folder)
    with Gallery.open(folder) as other:
        other.forget("p0")
    assert not any(sealed[at:][:32] in all_bytes(folder) for at in (0, 900, 90_000, -32))
    assert named(gallery, [MEMBERS[0][0], MEMBERS[1][0]]) == [None, "p1"]

    gallery.forget("p1")
    assert "enrol 1 more" in gallery.status().lacking
    gallery.enroll("p0", MEMBERS[0][:1], key=KEY)
    with pytest.raises(veilface.NotReadyError, match=r"10 people .* 2 photos each, and has 9"):
        gallery.identify(MEMBERS[2][0], key=KEY)
    with pytest.raises(veilface.DifferentPeopleError):  # It cannot tell yet, so it refuses.
        gallery.enroll("p0", STRANGERS[0][:3], key=KEY, add=True)
    gallery.enroll("p0", MEMBERS[0][1:5], key=KEY, add=True, new_look=True)
    assert named(gallery, MEMBERS[0][1:2]) == ["p0"]


def test_enrolment_is_checked(gallery, monkeypatch):
    with pytest.raises(veilface.EnrolmentRefusedError, match="another key"):
        gallery.enroll("new", STRANGERS[0][:3], key=Key())
    with pytest.raises(veilface.DifferentPeopleError):
        gallery.enroll("new", STRANGERS[0][:2] + STRANGERS[1][:2], key=KEY)
    with pytest.raises(veilface.DuplicateFaceError, match="p3"):
        gallery.enroll("new", MEMBERS[3][:3], key=KEY)
    with pytest.raises(veilface.InvalidInputError, match="not vectors"):
        gallery.identify_vector(np.ones(10_304))
    monkeypatch.setitem(METHODS, "cipher-lda", replace(METHODS["cipher-lda"], max_photos=79))
    with Gallery.open(gallery.status().gallery) as limited:
        with pytest.raises(veilface.EnrolmentRefusedError, match="at most 79"):
            limited.enroll("new", STRANGERS[0][:3], key=KEY)
        assert len(limited.people()) == 11


def test_a_damaged_vault_refuses(gallery, folder):
    sql(folder, "vault", "UPDATE records SET sealed = zeroblob(99) WHERE number = 5")
    with pytest.raises(veilface.StorageError, match="damaged"):
        gallery.identify(MEMBERS[0][0], key=KEY)
    assert "damaged" in gallery.status().stores[0].problem


def test_an_old_authority_does_not_cost_the_vault_its_newer_people(gallery, folder, tmp_path):
    gallery.close()
    store = folder / "stores" / "authority.db"
    shutil.copy(store, tmp_path / "old")
    with Gallery.open(folder) as later:
        later.enroll("new", STRANGERS[0][:5], key=KEY)
    shutil.copy(store, tmp_path / "new")
    shutil.copy(tmp_path / "old", store)
    with Gallery.open(folder) as mixed:
        for attempt in (lambda: mixed.forget("p1"), lambda: mixed.identify(MEMBERS[0][0], key=KEY)):
            with pytest.raises(veilface.StorageError, match="histories"):
                attempt()
    shutil.copy(tmp_path / "new", store)
    with Gallery.open(folder) as mended:
        assert mended.verify("new", STRANGERS[0][0], key=KEY)


@needs("orl")
def test_the_papers_accuracy_reproduces_and_other_keys_are_at_chance():
    found = reproduce(FACE_SETS / "orl").recognition
    assert found["paper"]["the right key"]["accuracy"] >= 0.955
    assert found["default"].pop("the right key")["accuracy"] >= 0.98
    assert len(found["default"]) == 5
    assert all(figures["accuracy"] < 0.04 for figures in found["default"].values())
