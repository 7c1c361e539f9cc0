import stat

import numpy as np
import pytest
from PIL import Image

from tests.support.command import veilface
from tests.support.data import people, put
from tests.support.pictures import face
from veilface import Cipher, Key, load_key, save_key
from veilface.bulk.enciphering import convert


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_key(Key(), "key")
    face().save("face.png")
    return tmp_path


def pixels(path):
    return np.asarray(Image.open(path))


def test_keygen_writes_a_private_file_and_never_replaces_one(here):
    options = ["--rule", "B10-12/S9,11", "--radius", "2", "--boundary", "closed", "--k", "20"]
    assert veilface("keygen", "new", "--qr", "new.png", *options).status == 0
    key = load_key("new")
    assert (key.rule, key.radius, key.boundary, key.k) == ("B10,11,12,/S9,11,", 2, "closed", 20)
    assert load_key("new.png") == key
    assert {stat.S_IMODE((here / name).stat().st_mode) for name in ("new", "new.png")} == {0o600}
    assert veilface("keygen", "new").status == 2
    assert load_key("new") == key


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
@pytest.mark.parametrize("ending", ["png", "tif", "bmp", "ppm"])
def test_files_come_back_exactly(here, mode, ending):
    face().convert(mode).save("in.png")
    cipher, middle = Cipher(load_key("key")), here / f"middle.{ending}"
    if "A" in mode and ending in ("bmp", "ppm"):
        with pytest.raises(ValueError, match="transparency"):
            list(convert(here / "in.png", middle, cipher, decrypt=False))
        return
    list(convert(here / "in.png", middle, cipher, decrypt=False))
    list(convert(middle, here / "out.png", cipher, decrypt=True))
    assert np.array_equal(pixels("out.png"), pixels("in.png"))
    assert (pixels(middle) != pixels("in.png")).mean() > 0.5


def test_a_folder_is_encrypted_and_decrypted(here):
    (here / "in" / "deep").mkdir(parents=True)
    face().save("in/a.jpg"), face(1).save("in/a.bmp"), face(2, scale=1).save("in/deep/b.png")
    (here / "in" / "broken.jpg").write_text("junk")
    ran = veilface("cipher", "encrypt", "in", "middle", "--key", "key", "--profile", "paper")
    assert (ran.status, "broken.jpg" in ran.err, "not secure encryption" in ran.err) == (
        2,
        True,
        True,
    )
    ran = veilface("cipher", "decrypt", "middle", "out", "--key", "key", "--profile", "paper")
    assert ran[:2] == (0, "wrote 3 files to out\n")
    for original, back in (("a.jpg", "a.jpg.png"), ("a.bmp", "a.bmp.png"), ("deep/b.png",) * 2):
        assert np.array_equal(pixels(f"in/{original}"), pixels(f"out/{back}"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["encrypt", "face.png", "out.jpg", "--key", "key"], "lossy format"),
        (["decrypt", "face.jpg", "out.png", "--key", "key"], "lossy format"),
        (["encrypt", "face.png", "face.png", "--key", "key", "--overwrite"], "but the input"),
        (["analyze", "face.png", "--key", "key", "--report", "key"], "name an .html file"),
        (["encrypt", ".", "out", "--key", "key"], "within"),
        (["encrypt", "gone.png", "out.png", "--key", "key"], "gone.png: cannot read"),
        (["encrypt", "face.png", "out.png", "--key", "face.jpg"], "no QR code"),
    ],
)
def test_mistakes_are_refused_and_lose_nothing(here, arguments, words):
    face().save("face.jpg")
    before = {path: path.read_bytes() for path in here.iterdir()}
    ran = veilface("cipher", *arguments)
    assert (ran.status, words in ran.err) == (2, True)
    assert {path: path.read_bytes() for path in here.iterdir()} == before


def test_analyze(here):
    ran = veilface(
        "cipher", "analyze", "face.png", "--profile", "paper", "--json", "--report", "r.html"
    )
    (found,) = ran.records
    assert found["entropy"] == pytest.approx(found["entropy_plain"])
    assert found["npcr"] > 0.98
    assert found["adjacent_plain"]["vertical"] > 0.9 > found["adjacent"]["vertical"]
    assert len(found["key_sensitivity"]) == (here / "r.html").read_text().count("<figure>") == 4
    Image.new("L", (1, 1)).save("dot.png")
    assert "undefined" in veilface("cipher", "analyze", "dot.png", "--report", "r.html").out


def test_a_few_known_images_break_each_profile():
    breaks = veilface("attack", "cipher-lda", "--json").records
    best = {}
    for found in breaks:
        case = found["profile"], found["known_images"]
        best[case] = max(found["recovered"], best.get(case, 0))
    assert best["paper", 1] > 0.6  # The key is new each time.
    assert best["hardened", 1] < 0.1 < 0.99 < best["hardened", 5]


def test_the_method_through_the_command_line(here):
    for number, photos in enumerate(people()[:10]):
        put(here / "people" / f"p{number}", photos)
    ran = veilface("init", "--method", "cipher-lda", "--gallery", "g")
    assert all(words in ran.out for words in ("weaker", "sealed at rest", "10 people"))
    ran = veilface("identify", "face.png", "--key", "key", "--gallery", "g", "--json")
    assert (ran.status, ran.records[0]["reason"]) == (2, "unavailable")
    assert veilface("import", "people", "--key", "key", "--gallery", "g").status == 0
    assert veilface("verify", "p0", "face.png", "--key", "key", "--gallery", "g").status == 0
    ran = veilface("reproduce", "cipher-lda", "people", "--splits", "1", "--report", "r.html")
    assert "96.25" in ran.out
    assert "96.25" in (here / "r.html").read_text()
