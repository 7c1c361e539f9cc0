import json
import tempfile
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from tests.evaluation.synthetic import Lookup, crowd
from tests.support.data import FACE_SETS, needs, people
from tests.support.models import recognizer
from veilface import Gallery, InvalidInputError
from veilface.core.decision import Decision, Reason
from veilface.core.folders import keys_folder
from veilface.core.policy import Policy
from veilface.evaluation import FaceSet, evaluate, intervals
from veilface.evaluation.facesets import Pairs
from veilface.evaluation.features import describe
from veilface.evaluation.rounds import Round, rounds
from veilface.evaluation.searching import search
from veilface.evaluation.verification import compare
from veilface.recognizers.vectors import CosineMatcher, normalised


@pytest.fixture(autouse=True)
def _few_resamplings(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLINGS", 20)


def test_figures_agree_with_scikit_learn_on_the_whole_matrix():
    faces, lookup = crowd(15, 5, noise=1.5)
    found = evaluate(faces, method=lookup).overall
    matrix, others = lookup.rows @ lookup.rows.T, ~np.eye(75, dtype=bool)
    same, values = (faces.people[:, None] == faces.people)[others], matrix[others]
    one = found.verification[0]
    assert (one.genuine_trials, one.impostor_trials, one.pairs_of_people) == (300, 5250, 105)
    assert one.auc.value == pytest.approx(metrics.roc_auc_score(same, values))
    assert one.false_match.value == pytest.approx(np.mean(values[~same] >= 0.5))
    assert one.false_reject.value == pytest.approx(np.mean(values[same] < 0.5))
    assert one.worst_impostors[0].score == pytest.approx(values[~same].max())
    assert one.worst_genuine[0].score == pytest.approx(values[same].min())

    best = np.where(others, matrix, -1).reshape(75, 15, 5).max(axis=2)
    expected = [metrics.top_k_accuracy_score(faces.people, best, k=k) for k in (1, 2, 5)]
    assert [found.ranking.cmc[k - 1] for k in (1, 2, 5)] == pytest.approx(expected)
    assert found.ranking.rank1.value == pytest.approx(expected[0]) != 1
    top, confused = (
        found.ranking.confusions[0],
        metrics.confusion_matrix(faces.people, best.argmax(1)),
    )
    assert confused[int(top.person[1:]), int(top.taken_for[1:])] == top.photos
    assert found.verification[1].genuine_trials == 15 * 2  # Never one of the three enrolled.


def test_an_unusable_photo_is_a_miss_and_no_refused_impostor():
    faces, lookup = crowd(5, 2, noise=0.01)
    lookup.rows[0] = np.nan
    found = evaluate(faces, method=lookup).overall
    one = found.verification[0]
    assert [(s.photo, s.reason) for s in found.unusable] == [("p0/0", "no_face")]
    assert (one.false_non_match.value, one.false_reject.value) == (0, pytest.approx(1 / 9))
    assert one.impostor_trials == 9 * 8 - 8
    assert found.ranking.rank1.value == 0.8  # The owner's other photo has nothing to match.
    assert "3 photos" in found.not_measured[0]


def test_a_method_that_tells_nobody_apart_gets_no_credit():
    faces, _ = crowd(5, 2)
    found = evaluate(faces, method=Lookup(np.full((10, 4), 0.5))).as_dict()
    assert (found["auc"], found["eer"], found["rank1"]) == (0.5, 0.5, 0)


def test_a_search_counts_ambiguous_members_and_accepted_strangers():
    a, b, c = np.eye(3)
    faces = FaceSet.of({"a": "0123", "b": "45", "stranger": "67"})
    described = describe(faces, Lookup(normalised(np.array([a, a, a + 0.9 * b, c, b, b, a, c]))))
    gallery = Round(described, [np.array([0]), np.array([4])])
    found = search(described, [gallery], Policy(0.5, 0.6, 0.3), 2, 1)
    assert (found.member_trials, found.miss.value) == (4, 0.5)
    assert (found.stranger_trials, found.false_alarm.value) == (2, 0.5)


class Learner(Lookup):
    learns = True

    def __init__(self, rows):
        super().__init__(rows)
        self.tried, self.leaked = set(), set()

    def learn(self, features, people):
        shown, matcher = {row.tobytes() for row in features}, CosineMatcher()

        def scores(probes, templates):
            self.tried |= {row.tobytes() for row in probes}
            self.leaked |= shown & {row.tobytes() for row in probes}
            return probes @ templates.T

        matcher.scores = scores
        return matcher


def test_a_method_that_learns_never_scores_what_it_was_shown():
    faces, lookup = crowd(20, 5)
    first = np.arange(0, 100, 10).repeat(2)
    pairs = Pairs(first, first + np.tile([1, 5], 10), first // 50)
    learner = Learner(lookup.rows)
    found = evaluate(replace(faces, pairs=pairs), method=learner).overall
    assert (len(learner.tried), learner.leaked, found.not_measured) == (100, set(), [])
    assert found.ranking.probes == 100
    # In each of five folds, only the 4 unlearnt people's 20 photos play impostor to the other 16.
    assert found.verification[0].impostor_trials == 5 * 20 * 16


def test_each_group_is_measured_on_its_own_people(tmp_path):
    faces, lookup = crowd(9, 4, noise=0.01)
    lookup.rows[16:32] = crowd(16, 1, seed=1)[1].rows  # These people resemble not even themselves.
    rows = "".join(f"p{n},{'easy' if n < 4 else 'hard'}\n" for n in range(8))
    (tmp_path / "groups.csv").write_text("name,group\n" + rows)
    found = evaluate(faces, method=lookup, groups=tmp_path / "groups.csv").as_dict()
    easy, hard, alone = json.loads(json.dumps(found, allow_nan=False))["groups"].values()
    assert (easy["photos"], easy["eer"], easy["rank1"]) == (16, 0, 1)
    assert hard["eer"] > 0.3
    assert (alone["people"], alone["eer"], alone["rank1"]) == (1, None, None)


def test_ten_times_the_photos_need_no_more_memory_for_their_pairs():
    def peak(count):
        described = describe(*crowd(count, 2))
        tracemalloc.start()
        compared = compare(rounds(described, 1, strangers=False))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert compared.impostor.total == 2 * count * (2 * count - 2)
        return most

    assert peak(5000) < 1.5 * peak(500) < 10_000**2 * 8 / 5


@pytest.mark.parametrize(("count", "each"), [(1, 5), (5, 1)])
def test_too_few_photos_are_an_error(count, each):
    faces, lookup = crowd(count, each)
    with pytest.raises(InvalidInputError, match="two people"):
        evaluate(faces, method=lookup)


def test_real_faces_go_through_a_real_gallery_that_leaves_nothing(site, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    keys, steps = set(keys_folder().glob("*")), []
    found = evaluate(site, progress=lambda *step: steps.append(step))
    assert found.overall.ranking.rank1.value == 1
    assert 0 < found.protected.accepted < found.protected.agreed == found.protected.decisions
    assert steps[-1] == (16, 16)
    assert (list(scratch.iterdir()), set(keys_folder().glob("*"))) == ([], keys)


def test_a_gallery_that_decides_otherwise_is_noticed(site, monkeypatch):
    monkeypatch.setattr(Gallery, "verify", lambda *_, **__: Decision(Reason.NO_MATCH, ""))
    found = evaluate(site).protected
    assert found.decisions - found.agreed == 3
    assert found.widest_gap > 0.1


def test_cipher_lda_is_measured_and_agrees_with_its_gallery():
    faces = FaceSet.of({str(n): photos[:5] for n, photos in enumerate(people())})
    found = evaluate(faces, method="cipher-lda")
    assert found.overall.ranking.rank1.value > 0.8
    assert 0 < found.protected.accepted < found.protected.agreed == found.protected.decisions


def test_an_enrolment_is_the_mean_of_the_face_and_its_mirror_image():
    cnn, photo = recognizer(), people()[0][0]
    face = cnn.finder.find(photo)
    plain, mirrored = cnn.embed(face), cnn.embed(replace(face, crop=np.fliplr(face.crop).copy()))
    enrolled = cnn.describe(photo, enrolling=True)
    assert np.array_equal(cnn.describe(photo), plain)
    assert enrolled @ plain == pytest.approx(np.sqrt((1 + plain @ mirrored) / 2))
    assert enrolled @ mirrored == pytest.approx(enrolled @ plain) != 1


@needs("lfw")
def test_lfw_pairs_are_judged_by_the_central_face(tmp_path):
    lines = (FACE_SETS / "lfw" / "pairs.txt").read_text().splitlines()
    (tmp_path / "pairs.txt").write_text("\n".join(lines[1801:1841] + lines[2101:2141]))
    found = evaluate(FACE_SETS / "lfw", pairs=tmp_path / "pairs.txt", method=recognizer()).overall
    assert found.pairs.accuracy.value > 0.95
    assert "several_faces" not in {skipped.reason for skipped in found.unusable}
