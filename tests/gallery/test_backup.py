import shutil
import stat
from pathlib import Path

import pytest

from tests.support.quorum import unit_vectors
from tests.support.stores import sql
from veilface import Gallery, GalleryExistsError, InvalidInputError, StorageError

V = unit_vectors(0, 3)
PHRASE = "caf\u00e9 au lait"


@pytest.fixture
def file(vector_gallery, tmp_path):
    vector_gallery.enroll_vectors(["Ada Lovelace", "Bob"], V[:2], allow="lab")
    vector_gallery.backup(tmp_path / "backup", passphrase=PHRASE)
    return tmp_path / "backup"


def test_a_backup_opens_on_another_machine(vector_gallery, file, tmp_path, monkeypatch):
    everybody = vector_gallery.people()
    assert b"Lovelace" not in file.read_bytes()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "elsewhere"))
    with Gallery.restore(file, tmp_path / "new", passphrase="cafe\u0301 au lait") as gallery:
        assert gallery.people() == everybody
        assert gallery.verify_vector("Bob", V[1], resource="lab")
        assert [entry.event for entry in gallery.audit()][-3:] == ["allow", "restore", "verify"]


def test_a_trial_restore_leaves_the_original_alone(vector_gallery, file, tmp_path):
    with Gallery.restore(file, tmp_path / "new", passphrase=PHRASE) as trial:
        trial.forget("Bob")
    assert vector_gallery.verify_vector("Bob", V[1])
    assert vector_gallery.audit()[-2].event == "backup"


def test_lost_keys_come_back_without_losing_newer_people(vector_gallery, file, folder):
    vector_gallery.enroll_vectors(["Eve"], V[2:])
    keys = vector_gallery.status().keys
    vector_gallery.close()
    shutil.rmtree(keys)
    with Gallery.restore(file, folder, passphrase=PHRASE) as gallery:
        assert gallery.identify_vector(V[2]).person == "Eve"
        assert gallery.audit()[-2].outcome == "keys"


def test_nothing_is_overwritten_unasked(vector_gallery, file, folder, tmp_path):
    Gallery.create(other := tmp_path / "other", dimensions=8, threshold=0.5).close()
    for occupied in (folder, other):
        with pytest.raises(GalleryExistsError, match="never overwrites"):
            Gallery.restore(file, occupied, passphrase=PHRASE)
    before = file.read_bytes()
    with pytest.raises(InvalidInputError, match="--overwrite"):
        vector_gallery.backup(file, passphrase=PHRASE)
    with pytest.raises(InvalidInputError, match="8 characters"):
        vector_gallery.backup(file, passphrase="short", overwrite=True)
    sql(folder, "node-2", "UPDATE blocks SET sealed = x'00'")
    with pytest.raises(StorageError, match="no backup was made"):
        vector_gallery.backup(file, passphrase=PHRASE, overwrite=True)
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("spoil", "phrase", "words"),
    [
        (lambda data: data, "another phrase", "passphrase is wrong"),
        (lambda data: data[:-1], PHRASE, "damaged"),
        (lambda data: data[:30], PHRASE, "damaged"),
        (lambda data: data[:5000] + bytes([data[5000] ^ 1]) + data[5001:], PHRASE, "damaged"),
        (lambda data: b"a holiday photo", PHRASE, "not a backup"),
    ],
)
def test_a_bad_backup_restores_nothing(file, tmp_path, spoil, phrase, words):
    file.write_bytes(spoil(file.read_bytes()))
    with pytest.raises(InvalidInputError, match=words):
        Gallery.restore(file, tmp_path / "new", passphrase=phrase)
    assert not (tmp_path / "new").exists()


def test_a_gallery_of_format_1_still_opens_whole(folder):
    """The file holds three made-up vectors, of which one was forgotten."""
    stored = Path(__file__).parents[1] / "formats" / "1.backup"
    with Gallery.restore(stored, folder, passphrase="format one") as gallery:
        assert [(p.name, p.allow) for p in gallery.people()] == [("x", ("lab",)), ("z", ())]
        found = [gallery.identify_vector(v).person for v in ([1, 0, 0], [0, 1, 0], [0, 0, 1])]
        assert found == ["x", None, "z"]
        assert "forget" in [entry.event for entry in gallery.audit()]


def test_a_gallery_left_open_does_not_outlive_a_restore(vector_gallery, file, folder):
    shutil.rmtree(folder)
    with Gallery.restore(file, folder, passphrase=PHRASE) as restored:
        restored.forget("Bob")
    with pytest.raises(StorageError, match="open the gallery again"):
        vector_gallery.verify_vector("Bob", V[1])
