from contextlib import closing

import numpy as np

from tests.support.command import veilface
from tests.support.data import FACE_SETS, needs
from tests.support.quorum import at_cosine, unit_vectors
from veilface.experiments.edge_paper import twin
from veilface.experiments.edge_paper.attack import known_pairs, revealed_scores
from veilface.experiments.edge_paper.insiders import Insider, filled
from veilface.experiments.edge_paper.sets import read_sets, share_of
from veilface.vaults.secure_knn.cipher import make_key

FACES = unit_vectors(0, 60, 16)


def test_all_three_attacks_break_secure_knn_and_none_the_default():
    ran = veilface("attack", "secure-knn", "--victims", "25", "--json")
    broken, default = ran.records[:3], ran.records[3:]
    assert [(r["method"], r["exact"], r["admitted"]) for r in broken] == [
        ("secure-knn", 25, 25)
    ] * 3
    assert [(r["method"], r["exact"], r["admitted"]) for r in default] == [("shared", 0, 0)] * 3
    assert [r["attack"] for r in default] == [r["attack"] for r in broken]
    assert max(abs(r["cosine"]) for r in default) < 0.12  # Over six standard deviations.


def test_known_pairs_take_one_for_each_value_and_one_for_each_split():
    options = {"method": "secure-knn", "dimensions": 16, "threshold": 0.5}
    with filled(FACES, **options) as gallery, closing(Insider(gallery)) as insider:
        truth = insider.scheme.quantise(FACES)
        # Norms may all round alike, but they are still no sum of the other values.
        needed = 17 + make_key(insider.keeper.seed(), 16).splits.sum()
        assert (known_pairs(insider, truth[:needed])[1] == truth).all()
        assert not (known_pairs(insider, truth[: needed - 1])[1] == truth)[needed:].all(1).any()


def test_the_score_attack_would_notice_a_default_gallery_that_said_yes_often():
    options = {"method": "shared", "dimensions": 16, "threshold": 0.01}
    with filled(FACES, **options) as gallery, closing(Insider(gallery)) as insider:
        probes = insider.scheme.quantise(unit_vectors(1, 100, 16))
        guesses = revealed_scores(insider, probes, 0.01)[1]
    assert np.mean(np.vecdot(guesses, FACES) / np.linalg.norm(guesses, axis=1)) > 0.7


def test_the_twin_check_agrees_at_the_threshold_and_can_fail(monkeypatch):
    cosines = np.linspace(0.496, 0.504, len(FACES))
    probes = np.array([at_cosine(face, c) for face, c in zip(FACES, cosines, strict=True)])
    found = twin.check_twin(FACES, probes, 0.5, lambda *_: None)
    assert found.pairs == found.same_decision == found.same_score == 60
    assert 20 < found.accepted < 40

    plain = twin.plain_scores
    monkeypatch.setattr(twin, "plain_scores", lambda f, q, threshold: plain(f, q, threshold + 0.1))
    wrong = twin.check_twin(FACES[-3:], probes[-3:], 0.5, lambda *_: None)
    assert (wrong.accepted, wrong.same_decision, wrong.same_score) == (3, 0, 0)


@needs("lfw")
def test_nobody_is_both_trained_on_and_scored():
    sets = read_sets(FACE_SETS)
    scored = {sets.lfw.photos[at].parent for at in (*sets.scored.first, *sets.scored.second)}
    assert len(sets.scored.first) == 0.4 * len(sets.every_pair.first)
    assert not scored & {photo.parent for photo in sets.training.photos}
    ninth, third = (set(share_of(sets.training, share).names) for share in (1 / 9, 1 / 3))
    assert set() < ninth < third < set(sets.training.names)
