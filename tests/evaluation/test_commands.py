import pytest

from tests.support.command import veilface
from veilface import Gallery


def test_a_folder_is_evaluated_at_a_gallerys_thresholds(site, folder, tmp_path):
    Gallery.create(folder, threshold=0.77).close()
    (site / "Ada" / "broken\x1b[2J.jpg").write_text("not a picture")
    ran = veilface("evaluate", site, "--json", "--gallery", folder, "--report", tmp_path / "r.html")
    [found] = ran.records
    assert (ran.status, found["photos"], found["verification"][0]["threshold"]) == (0, 17, 0.77)
    assert found["rank1"] == pytest.approx(16 / 17)
    assert 0 < found["eer"] < 0.2 < 0.9 < found["auc"] < 1
    assert "broken" in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_pair_with_a_missing_photo_counts_as_refused(site, tmp_path):
    lines = ["2 2", "Ada 1 2", "Bob 1 2", "Ada 1 Bob 1", "Ada 2 Bob 2"]
    lines += ["Cy 1 2", "Di 1 9", "Cy 1 Di 1", "Cy 2 Di 2"]
    (tmp_path / "pairs.txt").write_text("\n".join(lines))
    ran = veilface("evaluate", site, "--pairs", tmp_path / "pairs.txt")
    assert ran.status == 0
    assert "87.5% are judged rightly" in ran.out
    assert "1 could not be used (unreadable: 1)" in ran.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "magic"], "no method 'magic'"),
        (["--method", "shared:paper"], "no profile 'paper'"),
        (["--report", "nowhere/r.html"], "a folder that exists"),
        (["--groups", "nowhere.csv"], "cannot read nowhere.csv"),
    ],
)
def test_bad_options_name_the_cause(site, options, cause):
    ran = veilface("evaluate", site, *options, cwd=site)
    assert (ran.status, ran.out) == (2, "")
    assert cause in ran.err


def test_calibrate_says_when_the_people_are_too_few(site, folder):
    Gallery.create(folder).close()
    ran = veilface("calibrate", site, "--gallery", folder)
    assert ran.status == 0
    assert "4 people cannot support a false-match rate of 1 in 10,000: that takes 246" in ran.out
    assert "verify stays at 0.480" in ran.out
