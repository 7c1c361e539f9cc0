import hashlib
import math

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import veilface
from tests.support.command import veilface as command
from tests.support.data import people
from tests.support.models import recognizer
from tests.support.pictures import scene
from tests.support.quorum import reconstruct
from tests.support.stores import all_bytes
from veilface import Key, load_key, save_key
from veilface.edge.turning import rotation

ADA, BOB, EVE = people()[:3]
KEY = Key(b"\7" * 32)


@pytest.fixture
def keyed(staff):
    staff.enroll("Eve", EVE[:3], key=KEY, allow="lab")
    return staff


def test_it_takes_both_the_face_and_the_key(keyed):
    assert keyed.verify("Eve", EVE[5], key=KEY, resource="lab")
    assert keyed.identify(EVE[5], key=KEY).person == "Eve"
    for photo, key in ((EVE[5], None), (EVE[5], Key()), (ADA[5], KEY)):
        assert keyed.verify("Eve", photo, key=key).reason == "no_match"
        assert keyed.identify(photo, key=key).reason == "no_match"
    assert [person.keyed for person in keyed.people()] == [False, False, True]


def test_all_the_shares_hide_the_face_and_are_no_use_without_the_key(keyed, folder):
    holders = keyed._site.holders
    shares = {n: holders.node(n, holders._version()).store.read(0).shares[:, 2] for n in (1, 2)}
    stolen, face = reconstruct(shares) / 127, recognizer().describe(EVE[0])
    assert abs(stolen @ face) < 0.3
    assert stolen @ rotation(KEY, 128) @ face > 0.8
    assert not keyed.identify_vector(stolen)
    assert not keyed.verify_vector("Eve", stolen)
    assert KEY.secret not in all_bytes(folder) + all_bytes(keyed.status().keys)


def test_a_new_key_revokes_the_old(keyed):
    keyed.enroll("Eve", EVE[:3], key=(new := Key()), replace=True)
    assert keyed.verify("Eve", EVE[5], key=new, resource="lab")
    assert not keyed.verify("Eve", EVE[5], key=KEY)


def test_adding_cannot_get_round_the_key(keyed, tmp_path):
    for name, photo, key in (("Eve", EVE[4], None), ("Eve", EVE[4], Key()), ("Ada", ADA[4], KEY)):
        with pytest.raises(veilface.EnrolmentRefusedError):
            keyed.enroll(name, photo, key=key, add=True)
    with pytest.raises(veilface.EnrolmentRefusedError, match="pass --key"):
        keyed.enroll("Eve", EVE[4], replace=True)
    with pytest.raises(veilface.EnrolmentRefusedError):
        keyed.enroll_vectors(["Eve"], [recognizer().describe(EVE[4])], add=True)
    assert keyed.enroll("Eve", EVE[4], key=KEY, add=True).photos == 1
    with pytest.raises(veilface.InvalidInputError, match="one person"):
        keyed.import_(tmp_path, key=KEY)


def test_the_rotation_follows_its_recipe():
    """Gram-Schmidt in plain Python, as docs/personal-keys.md describes it."""
    d = 100
    data = hashlib.shake_256(b"rotation\0" + KEY.secret + b"\0B3/S23 moore 1 periodic 9 15")
    stream = data.digest(16 * d * d)
    u = [
        (int.from_bytes(stream[at : at + 8], "little") // 4096 + 0.5) / 2**52
        for at in range(0, len(stream), 8)
    ]
    gaussian = [
        math.sqrt(-2 * math.log(a)) * math.cos(2 * math.pi * b)
        for a, b in zip(u, u[d * d :], strict=False)
    ]
    columns = []
    for column in np.reshape(gaussian, (d, d)).T:
        for earlier in columns:
            column = column - (column @ earlier) * earlier
        columns.append(column / math.sqrt(column @ column))
    assert np.allclose(rotation(KEY, d), np.transpose(columns), atol=1e-9)


def test_rotations_are_uniform():
    corners = np.array(
        [rotation(Key(n.to_bytes(32)), 100)[[0, 50, 99], [0, 7, 99]] for n in range(300)]
    )
    for entry in corners.T:  # One coordinate of a uniform direction.
        assert stats.kstest((entry + 1) / 2, stats.beta(49.5, 49.5).cdf).pvalue > 0.001


def test_a_photo_of_the_badge_is_the_key(staff, folder, tmp_path):
    save_key(KEY, tmp_path / "eve.key", qr=tmp_path / "badge.png")
    badge = Image.open(tmp_path / "badge.png").convert("RGB").resize((380, 380), Image.BILINEAR)
    scene((1280, 960), (badge, (700, 400))).rotate(12, Image.BICUBIC).save(tmp_path / "seen.jpg")
    text = (tmp_path / "eve.key").read_text()
    (tmp_path / "notepad.key").write_text("\ufeff" + text, newline="\r\n")
    assert load_key(tmp_path / "notepad.key") == KEY

    assert (
        command("enroll", "Eve", EVE[0], "--key", tmp_path / "eve.key", "--gallery", folder).status
        == 0
    )
    verify = ["verify", "Eve", EVE[5], "--gallery", folder]
    assert command(*verify, "--key", tmp_path / "seen.jpg").status == 0
    assert command(*verify).status == 1
    assert command(*verify, "--key", tmp_path / "gone.key").status == 2


def test_a_scanners_text_is_a_key_and_no_error_repeats_it():
    assert load_key(KEY.encode()) == KEY
    for mangled in (KEY.encode()[:70], KEY.encode()[12:], KEY.encode().encode()):
        with pytest.raises(veilface.InvalidInputError) as refusal:
            load_key(mangled)
        assert "BwcH" in KEY.encode()
        assert "BwcH" not in str(refusal.value)
