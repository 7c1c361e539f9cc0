import csv
import io
import os
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.support.data import people, put
from veilface import Gallery, InvalidInputError
from veilface.bulk.spreadsheet import list_csv


@pytest.fixture
def messy(tmp_path):
    root = tmp_path / "people"
    put(root / "Zoë", people()[0][:2])
    put(root / unicodedata.normalize("NFD", " Zoë") / "holiday", people()[0][2:3])
    put(root / "Bob", people()[1][:2])
    put(root / "Bob again", people()[1][3:5])
    put(root / "Mixed", people()[2][:2] + people()[3][:1])
    put(root / "__MACOSX" / "Bob", people()[4][:1])
    put(root, people()[5][:1])
    for clutter in (".DS_Store", "Thumbs.db", "._1.jpg", "notes.txt", "README"):
        (root / clutter).write_text("clutter")
        (root / "Bob" / clutter).write_text("clutter")
    (root / "Bob" / "cv.pdf").write_text("%PDF")
    (root / "Bob" / "loop").symlink_to(root)
    os.mkfifo(root / "Bob" / "pipe")
    (root / "Empty").mkdir()
    (root / "Wall").mkdir()
    Image.new("RGB", (200, 200), "white").save(root / "Wall" / "wall.png")
    return root


def test_a_messy_folder_is_imported_and_every_skipped_file_is_explained(messy, folder):
    with Gallery.create(folder) as gallery:
        rehearsed, ticks = gallery.import_(messy, dry_run=True), []
        assert (gallery.people(), len(gallery.audit())) == ([], 1)
        report = gallery.import_(messy, progress=lambda *tick: ticks.append(tick))
        assert report == rehearsed
        assert gallery.identify(people()[0][5]).person == "Zoë"
        assert gallery.import_(messy).already == report.enrolled == ["Zoë", "Bob"]
    assert report.left_out == ["Bob again", "Mixed", "Wall"]
    assert ticks[-1] == (12, 12)
    why = {os.path.relpath(item.photo, messy): item.message for item in report.skipped}
    expected = {
        "Bob/cv.pdf": "not a JPEG",
        "Bob/loop": "link to a folder",
        "Bob/pipe": "not an ordinary file",
        "Empty": "no photos",
        "Wall/wall.png": "no face",
        f"{people()[5][0].parent.name}-1.JPG": "not in a sub-folder",
        **{f"Bob again/{name}": "enrolled as Bob" for name in os.listdir(messy / "Bob again")},
        **{f"Mixed/{name}": "different people" for name in os.listdir(messy / "Mixed")},
    }
    assert why.keys() == expected.keys()
    assert all(words in why[path] for path, words in expected.items())


def test_an_import_never_gives_an_enrolled_name_a_new_face_or_permission(staff, tmp_path):
    (path := tmp_path / "a.csv").write_text(f"name,photo,allow\nBob,{people()[2][0]},vault")
    before = staff.people()
    assert staff.import_(path).already == ["Bob"]
    assert staff.people() == before


def listed(tmp_path, data):
    (path := tmp_path / "people.csv").write_bytes(
        data if isinstance(data, bytes) else data.encode()
    )
    listing = list_csv(path)
    found = {
        name: ([os.path.relpath(photo, tmp_path) for photo in person.photos], person.allow)
        for name, person in listing.people.items()
    }
    return found, [f"{item.photo}: {item.message}" for item in listing.skipped]


@pytest.mark.parametrize(
    "text",
    [
        'name,photo,allow\n"Doe, Zoë",a/1.jpg,lab;roof\n"Doe, Zoë",a/2.jpg,\nBob,b.jpg,\n',
        '\ufeffName;Photo;Allow\r\nDoe, Zoë;a\\1.jpg;"lab; roof"\r\n'
        "Doe, Zoë;a\\2.jpg\r\nBob;b.jpg;\r\n",
        "sep=;\nStaff, 2026;;\n;;\n NAME ;ALLOW;PHOTO;\nDoe, Zoë;lab,roof;a/1.jpg;\n;;\n\n"
        "Doe, Zoë ;;a/2.jpg\nname;allow;photo;\nBob;;b.jpg",
        "id\tphoto\tname\tallow\r1\ta/1.jpg\tDoe, Zoë\tlab\r"
        "2\ta/2.jpg\tDoe, Zoë\troof\r3\tb.jpg\tBob\r",
    ],
)
def test_csv_as_spreadsheets_save_it(tmp_path, text):
    expected = {"Doe, Zoë": (["a/1.jpg", "a/2.jpg"], {"lab", "roof"}), "Bob": (["b.jpg"], set())}
    assert listed(tmp_path, text) == (expected, [])


def test_a_bad_row_is_skipped_with_its_line(tmp_path):
    text = "title\nname,photo,allow\n,a.jpg\nAda,\nBob,b.jpg,lab,roof\nEve,e.jpg\n"
    found, skipped = listed(tmp_path, text)
    assert list(found) == ["Eve"]
    causes = ["line 3: a name cannot be empty", "line 4: it gives no photo", "line 5: it has more"]
    assert all(cause in told for cause, told in zip(causes, skipped, strict=True))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("name,photo\nZoë,a.jpg".encode("cp1252"), "CSV UTF-8"),
        ("name,photo\nZoë,a.jpg".encode("utf-16"), "CSV UTF-8"),
        ("Ada,a.jpg\n", "no header"),
        ("", "no header"),
        ("name,photo\n", "no rows"),
        ("name,photo,Name\na,b,c", "two columns"),
        ('name,photo\n"Ada,a.jpg\nBob,b.jpg\n', "line 3.*quotes"),
    ],
)
def test_an_unusable_csv_is_refused_with_its_cause(tmp_path, data, cause):
    with pytest.raises(InvalidInputError, match=cause):
        listed(tmp_path, data)


cells = st.text("aZé李 ,;\"'|=", min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(st.dictionaries(cells, cells, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("name", "photo"), *rows.items()])
    found = listed(tmp_path_factory.mktemp("csv"), text.getvalue())
    assert found == ({name: ([photo], set()) for name, photo in rows.items()}, [])


@given(st.text('ab,;"\n\r\0\t ~\\', max_size=40))
def test_any_text_is_listed_or_refused(tmp_path_factory, text):
    try:
        found, skipped = listed(tmp_path_factory.mktemp("csv"), f"{text[:9]}\nname,photo\n{text}")
    except InvalidInputError:
        return
    assert found or skipped
