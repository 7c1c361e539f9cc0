import base64
import re
from dataclasses import replace
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.evaluation.synthetic import crowd
from veilface import InvalidInputError
from veilface.evaluation import evaluate
from veilface.evaluation.intervals import Estimate
from veilface.evaluation.report import write_report
from veilface.evaluation.wording import verdict

ODD = "_<script>$x^$ & 夜"


@pytest.fixture(scope="module")
def found():
    faces, lookup = crowd(6, 4)
    lookup.rows[0] = np.nan
    return evaluate(replace(faces, names=[ODD, *faces.names[1:]]), method=lookup, label=ODD)


@pytest.mark.filterwarnings("error")
def test_methods_stand_side_by_side_and_users_text_stays_text(found, tmp_path):
    write_report(tmp_path / "r.html", [found, replace(found, method="other")])
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert html.index("Verdict") < html.index("<img") < html.index("Worst errors")
    assert "<script" not in html
    assert f"{ODD}/0" in unescape(html)
    sources = re.findall('(?:src|href)="([^"]*)"', html)
    assert len(sources) == 5
    for source in sources:
        drawing = base64.b64decode(source.removeprefix("data:image/svg+xml;base64,"))
        text = "".join(ElementTree.fromstring(drawing).itertext())
        assert ODD in text
        assert "other" in text


def test_two_methods_need_two_labels(found, tmp_path):
    with pytest.raises(InvalidInputError, match="its own label"):
        write_report(tmp_path / "r.html", [found, found])


@pytest.mark.parametrize(
    ("value", "high", "words"),
    [(0, 0.01, "too few to prove"), (1e-5, 5e-5, "meets the aim"), (2e-4, 1e-3, "misses the aim")],
)
def test_the_verdict_claims_only_what_the_interval_shows(found, value, high, words):
    measured = replace(found.overall.verification[0], false_match=Estimate(value, 0, high))
    overall = replace(found.overall, verification=[measured])
    assert words in verdict(replace(found, overall=overall))[0]
