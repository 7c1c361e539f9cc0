"""`search` and `reproduce arbbpnn`, and the arithmetic behind them."""

import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support.command import veilface
from tests.support.data import FACE_SETS, needs, people
from veilface.experiments.arbbpnn import controls, measures
from veilface.experiments.arbbpnn.report import write_report
from veilface.experiments.arbbpnn.reproduction import PAPER_RULE, reproduce
from veilface.experiments.arbbpnn.sets import POINTING
from veilface.recognizers.arbbpnn.recognizer import load

ODD_NAME = "<b>\x1b[31m.pgm"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for number, photos in enumerate(people()[:6]):
        (person := root / "orl" / f"p{number}").mkdir(parents=True)
        for photo in photos[:6]:
            shutil.copy(photo, person)
    shutil.copy(people()[1][6], root / "orl" / "p1" / ODD_NAME)
    Image.new("RGB", (92, 112), "tan").save(root / "orl" / "p1" / "flat.png")
    return root


def test_search_lists_the_person_in_order_and_writes_a_sheet(data, tmp_path):
    sheet = tmp_path / "sheet.html"
    ran = veilface("search", people()[1][9], data, "--report", sheet, "--json")
    scores = [record["score"] for record in ran.records]

    assert ran.status == 0
    assert len(scores) >= 5
    assert scores == sorted(scores, reverse=True)
    assert all("/p1/" in record["photo"] for record in ran.records)
    assert "flat.png: no face" in ran.err
    page = sheet.read_text()
    assert page.count("<img") == 1 + len(scores)
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_larger_level_finds_more_and_the_index_some_of_those(data):
    def found(*options):
        ran = veilface("search", people()[1][0], data, "--profile", "crops", *options)
        assert "\x1b" not in ran.out
        return [line.split()[-1] for line in ran.out.splitlines()[1:]], ran.err

    strict, loose = found("--level", "0.0001")[0], found("--level", "25%")[0]
    indexed, notice = found("--level", "25%", "--index")

    assert len(strict) < len(loose)
    assert strict == loose[: len(strict)]
    assert indexed == [photo for photo in loose if photo in indexed]
    assert indexed[0] == loose[0]
    assert int(notice.split()[-1].rstrip(".")) < 37


def test_the_papers_rule_finds_nothing_but_a_copy(data):
    copy, other = (
        veilface("search", people()[1][n], data, "--profile", "paper", "--json") for n in (0, 9)
    )
    assert [(record["score"], record["level"]) for record in copy.records] == [(1, 0.25)]
    assert (other.status, other.out) == (1, "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--level", "15"], "a level is from 0.01% to 25%"),
        (["--level", "nan"], "a level is from"),
        (["--level", "high"], "written as 1% or 0.01"),
        (["--report", "missing/sheet.html"], "cannot write"),
        ([], "holds no usable picture"),
    ],
)
def test_search_says_what_is_wrong(tmp_path, options, message):
    ran = veilface("search", people()[0][0], tmp_path, "--profile", "crops", *options, cwd=tmp_path)
    assert ran.status == 2
    assert message in ran.err


def test_reproduce_measures_the_sets_that_are_there(data, tmp_path):
    ran = veilface("reproduce", "arbbpnn", data, "--json", "--report", tmp_path / "page.html")
    (figures,) = ran.records

    assert (figures["pictures"], figures["unusable"]["default profile"]) == (38, 1)
    assert figures["rank1"]["default profile"] == pytest.approx(37 / 38)
    assert figures["rank1"]["paper's features"] < 0.9
    assert all(level["recall"] < 0.02 for level in figures["retrieval"][PAPER_RULE])
    page = (tmp_path / "page.html").read_text()
    assert all(text in page for text in ("BioID", "corners only", "pass 2", "texture: "))
    assert "has none of the folders" in veilface("reproduce", "arbbpnn", tmp_path).err


@needs("pointing04")
def test_the_default_profile_recognises_across_sittings(tmp_path):
    for photo in (FACE_SETS / "pointing04").glob("*/*"):
        if photo.stem.endswith(("+0+0", "+0+15")):
            (tmp_path / "pointing04" / photo.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(photo, tmp_path / "pointing04" / photo.parent.name)
    result = reproduce(POINTING, tmp_path, load())
    poses = result.figures.poses
    write_report(tmp_path / "page.html", [result])

    assert poses["default profile"].moderate >= 0.9 > poses["paper's features"].moderate
    assert list(poses["LBP"].by_pan) == [0, 15]
    assert "By tilt" in (tmp_path / "page.html").read_text()


def test_retrieval_figures_by_hand():
    # Person 0's keys retrieve 1 right of 2, 1 of 1 and nothing; person 1's, 0 of 1 and nothing.
    passed = np.eye(5, dtype=bool)
    passed[0, [1, 3]] = passed[1, 2] = passed[3, 0] = True
    found = measures.retrieved(passed, np.array([0, 0, 0, 1, 1]), np.ones(5, bool))
    assert found == measures.Retrieved((0.75 + 0) / 2, 2 / 4, 2 / 8, 1 / 3)


def test_a_level_is_calibrated_on_the_other_half():
    people_, random = np.arange(200), np.random.default_rng(0)
    nearness = random.random((200, 200))
    assert measures.passing_at(nearness, people_, 0.1).mean() == pytest.approx(0.1, abs=0.01)
    nearness[::2] += 1
    assert measures.passing_at(nearness, people_, 0.1).mean(axis=1).tolist() == [1, 0] * 100


def test_the_corners_control_sees_nothing_of_the_face():
    picture = np.random.default_rng(0).integers(256, size=(100, 80, 3), dtype=np.uint8)
    masked = picture.copy()
    masked[10:90] = masked[:, 8:72] = 0

    assert (controls.corners(picture) == controls.corners(masked)).all()
    assert controls.histogram(picture) @ controls.histogram(masked) < 0.5
