import os
import pty
import subprocess
from contextlib import suppress

import pytest
from PIL import Image

from tests.support.command import COMMAND, veilface
from tests.support.data import people, put
from tests.support.pictures import face, scene
from tests.support.stores import sql

ADA, BOB, EVE = people()[:3]


@pytest.fixture(autouse=True)
def _this_gallery(folder, monkeypatch):
    monkeypatch.setenv("VEILFACE_GALLERY", str(folder))


def test_a_first_day(folder):
    ran = veilface("enroll", "Ada", *ADA[:3], "missing.jpg", "--allow", "lab", "--allow", "roof")
    assert (ran.status, ran.out) == (0, "enrolled Ada from 3 photos\n")
    assert f"made a new gallery in {folder}" in ran.err
    assert "skipped missing.jpg" in ran.err
    assert veilface("verify", "Ada", ADA[4], "--for", "lab")[:2] == (
        0,
        f"{ADA[4]}: accepted: Ada\n",
    )
    assert veilface("deny", "Ada", "lab").status == 0
    ran = veilface("verify", "Ada", ADA[4], "--for", "lab", "--json")
    assert (ran.status, ran.records[0]["reason"]) == (1, "not_allowed")
    assert veilface("allow", "Ada", "hall", "--json").records[0]["changed"]
    assert veilface("unlock", "Ada").status == 0
    assert [(r["name"], r["allow"]) for r in veilface("people", "--json").records] == [
        ("Ada", ["hall", "roof"])
    ]
    assert "1 person, 1 template" in veilface("status").out
    assert veilface("enroll", "Other", ADA[5]).status == 1
    assert veilface("forget", "Ada").status == 0
    ran = veilface("audit")
    assert (ran.status, "Ada" in ran.out, "forgotten" in ran.out) == (0, False, True)


def test_identify_answers_for_every_photo_in_order(staff, tmp_path):
    Image.new("RGB", (300, 300), "white").save(tmp_path / "wall.png")
    scene((640, 480), (face(0), (180, 240)), (face(1), (460, 240))).save(tmp_path / "two.png")
    face(scale=0.4).save(tmp_path / "tiny.png")
    photos = [
        str(ADA[4]),
        "./wall.png",
        "gone.jpg",
        str(EVE[0]),
        "two.png",
        "tiny.png",
        str(BOB[4]),
    ]
    ran = veilface("identify", *photos, "--json", cwd=tmp_path)
    assert [record["photo"] for record in ran.records] == photos
    assert [(r["accepted"], r["person"], r["reason"]) for r in ran.records] == [
        (True, "Ada", "match"),
        (False, None, "no_face"),
        (False, None, "unreadable"),
        (False, None, "no_match"),
        (False, None, "several_faces"),
        (False, None, "poor_quality"),
        (True, "Bob", "match"),
    ]
    assert all(record["message"] for record in ran.records)
    assert ran.status == 2
    assert veilface("identify", ADA[4], EVE[0]).status == 1
    assert veilface("identify", ADA[4], BOB[4]).status == 0


def test_a_broken_gallery_is_unavailable_for_every_photo(staff, folder):
    sql(folder, "node-2", "UPDATE blocks SET sealed = x'00'")
    ran = veilface("identify", ADA[4], BOB[4], "--json")
    assert [(r["accepted"], r["reason"]) for r in ran.records] == [(False, "unavailable")] * 2
    assert ran.status == veilface("status").status == 2


def test_audit_fails_on_tampering(staff, folder):
    assert [record["event"] for record in veilface("audit", "--json", "--last", "1").records] == [
        "enroll"
    ]
    sql(folder, "authority", "UPDATE audit SET event = x'1b', time = 'x' WHERE number = 2")
    for options in ((), ("--json",)):
        ran = veilface("audit", *options)
        assert (ran.status, "entry 2 was altered" in ran.err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["init"], "already holds a gallery"),
        (["init", "--gallery", "new", "--method", "magic"], "choose from"),
        (["init", "--gallery", "new", "--models", "./nowhere"], "no models folder"),
        (["people", "--gallery", "typo"], "no gallery in"),
        (["init", "--gallery", str(ADA[0] / "below")], "cannot"),
        (["forget", "Nobody"], "nobody is enrolled as Nobody"),
        (["enroll", " ", str(EVE[0])], "cannot be empty"),
        (["enroll", "a\x1b[2Jb", str(EVE[0])], "control character"),
        (["enroll", os.fsdecode(b"\xff"), str(EVE[0])], "not Unicode"),
        (["enroll", "Eve", "gone\x1b[2J.jpg"], r"gone\x1b[2J.jpg: cannot read"),
        (["import", str(ADA[0])], "not UTF-8"),
        (["import", str(ADA[0].parent)], "no sub-folder"),
        (["backup", "file"], "no passphrase"),
    ],
)
def test_mistakes_get_one_clear_line(staff, tmp_path, arguments, words):
    ran = veilface(*arguments, cwd=tmp_path)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert words in ran.err


def test_names_stay_text(staff):
    name = "[red]Zoë[/red] :smile: \u202eevil"
    staff.enroll(name, EVE[:2])
    for arguments in (["people"], ["audit"], ["identify", EVE[4]]):
        assert "[red]Zoë[/red] :smile: \\u202eevil" in veilface(*arguments).out
    assert veilface("identify", EVE[4], "--json").records[0]["person"] == name
    assert veilface("people", PYTHONIOENCODING="ascii").status == 0


def test_backup_and_restore(staff, tmp_path):
    assert veilface("backup", tmp_path / "file", stdin="open sesame\n").status == 0
    elsewhere = {"XDG_CONFIG_HOME": tmp_path / "config", "VEILFACE_GALLERY": tmp_path / "new"}
    ran = veilface("restore", tmp_path / "file", VEILFACE_PASSPHRASE="open sesame", **elsewhere)
    assert "restored 2 people" in ran.out
    assert veilface("verify", "Bob", BOB[5], **elsewhere).status == 0


def on_a_terminal(*arguments):
    """What the command draws on standard error."""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, *arguments], stderr=terminal, env=environment):
        os.close(terminal)
        drawn = b""
        with suppress(OSError):  # The command has closed its end.
            while chunk := os.read(screen, 4096):
                drawn += chunk
    os.close(screen)
    return drawn.decode()


def test_import_with_a_dry_run_and_a_progress_bar(folder, tmp_path):
    for name, photos in (("Ada", ADA), ("Bob", BOB)):
        put(tmp_path / "people" / name, photos)
    ran = veilface("import", tmp_path / "people", "--dry-run", "--json")
    assert (ran.status, ran.records[0]["enrolled"], folder.exists()) == (0, ["Ada", "Bob"], False)
    assert "20/20" in on_a_terminal("import", tmp_path / "people")
    (tmp_path / "people" / "stray.jpg").touch()
    ran = veilface("import", tmp_path / "people")
    assert (ran.status, "stray.jpg" in ran.out, "2 enrolled before" in ran.out) == (2, True, True)


def test_the_demo_accepts_its_people_and_leaves_nothing_behind(folder, tmp_path):
    ran = veilface("demo", "--json", XDG_CONFIG_HOME=tmp_path / "config")
    assert ran.status == 0
    assert [record["person"] for record in ran.records] == [
        record["shows"] for record in ran.records
    ]
    assert {record["accepted"] for record in ran.records} == {True, False}
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_the_shell_completes_commands_and_names(staff):
    def completions(*words):
        command = [os.path.join(os.path.dirname(COMMAND[0]), "veilface")]
        request = {"COMP_WORDS": " ".join(words), "COMP_CWORD": str(len(words) - 1)}
        environment = os.environ | request | {"_VEILFACE_COMPLETE": "complete_bash"}
        return subprocess.run(
            command, env=environment, capture_output=True, text=True
        ).stdout.split()

    assert completions("veilface", "ver") == ["verify"]
    assert completions("veilface", "forget", "A") == ["Ada"]
