import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn import metrics

from veilface.evaluation import trials
from veilface.evaluation.calibration import people_needed
from veilface.evaluation.curves import Tally, cross_validated
from veilface.evaluation.intervals import least_provable, success_rate
from veilface.evaluation.ranking import precision_recall_f1
from veilface.evaluation.trials import REFUSED, Collector, Trials
from veilface.evaluation.wording import one_in, percent

scores = st.lists(st.integers(-10, 10).map(lambda n: n / 10), min_size=1, max_size=40)  # Many ties.


def curve_of(genuine, impostor):
    def made(values):
        nobody = np.zeros(len(values), int)
        return Trials(np.array(values, float), nobody, nobody, np.ones(len(values)))

    return Tally(made(genuine), made(impostor), np.zeros(1, int)).curve(np.ones(1))


@given(scores, scores, st.floats(0, 0.99))
def test_a_curve_agrees_with_scikit_learn(genuine, impostor, rate):
    truth, values = [1] * len(genuine) + [0] * len(impostor), genuine + impostor
    false, true, thresholds = metrics.roc_curve(truth, values, drop_intermediate=False)
    curve = curve_of(genuine, impostor)
    assert curve.auc() == pytest.approx(metrics.roc_auc_score(truth, values))
    assert curve.eer() == pytest.approx(np.interp(1, false + true, false))
    assert curve.miss_at(rate) == pytest.approx(1 - true[false <= rate + 1e-13].max())
    assert np.allclose([curve.at(t) for t in thresholds], np.stack([false, 1 - true], axis=1))


@given(scores, st.floats(0, 0.99))
def test_the_threshold_for_a_rate_is_the_lowest_that_keeps_to_it(impostor, rate):
    threshold = curve_of([1.0], impostor).threshold_for(rate)
    assert np.mean(np.array(impostor) >= threshold) <= rate + 1e-9
    assert np.mean(np.array(impostor) >= threshold - 0.01) > rate


def test_no_threshold_accepts_an_unusable_photo():
    curve = curve_of([0.9, 0.8, 0.7, REFUSED], [0.1, 0.2])
    assert (curve.miss_at(1), curve.eer(), curve.auc()) == (0.25, 0.25, 0.75)


def test_resampling_counts_an_impostor_trial_for_both_its_people():
    genuine = Trials(np.array([0.9, 0.1]), np.array([0, 1]), np.array([0, 1]), np.ones(2))
    impostor = Trials(np.array([0.9, 0.1]), np.array([0, 1]), np.array([1, 2]), np.ones(2))
    curve = Tally(genuine, impostor, np.arange(3)).curve(np.array([2.0, 3.0, 5.0]))
    assert curve.at(0.5) == pytest.approx((6 / 21, 3 / 5))


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(-1, 5)), min_size=1, max_size=40))
def test_precision_recall_and_f1_agree_with_scikit_learn(outcomes):
    truth, named = np.array(outcomes).T
    expected = metrics.precision_recall_fscore_support(
        truth, named, labels=np.unique(truth), average="macro", zero_division=0
    )
    assert [e.value for e in precision_recall_f1(truth, named)] == pytest.approx(expected[:3])


def test_a_fold_is_judged_at_the_threshold_of_the_others():
    # Either fold alone separates perfectly, at 0.3 and at 0.7.
    values, same = np.array([0.4, 0.2, REFUSED, 0.8, 0.6, REFUSED]), np.array([1, 0, 1, 1, 0, 0])
    right = cross_validated(values, same, np.array([0, 0, 0, 1, 1, 1]))
    assert right.tolist() == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize("genuine", [False, True])
@pytest.mark.parametrize("count", [150, 4001, 7000, 100_000])
def test_a_collector_keeps_the_worst_exactly_and_the_rest_in_proportion(
    monkeypatch, genuine, count
):
    monkeypatch.setattr(trials, "KEPT", 2000)
    values, collector = np.linspace(0, 1, count), Collector(genuine=genuine)
    for part in np.array_split(np.arange(count), 50):  # In order, which is hardest to sample.
        collector.add(values[part], part, part)
    kept = collector.trials()
    assert kept.total == count
    assert len(kept.scores) <= 4000
    assert np.array_equal(kept.scores, values[kept.probes])
    assert set(values[:2000] if genuine else values[-2000:]) <= set(kept.scores[kept.weights == 1])
    assert np.average(kept.scores, weights=kept.weights) == pytest.approx(0.5, abs=0.02)


def test_more_photos_of_the_same_people_do_not_narrow_an_interval():
    right, people = (np.arange(40) % 4 > 0).astype(int), np.arange(40)
    few, many = success_rate(right, people), success_rate(right.repeat(50), people.repeat(50))
    assert few == many
    assert few.value == 0.75
    assert (few.low, few.high) == pytest.approx(binom.ppf([0.025, 0.975], 40, 0.75) / 40, abs=0.04)


def test_seeing_no_error_does_not_prove_there_is_none():
    found = success_rate(np.ones(1000, int), np.arange(1000) % 10)
    assert binom.pmf(10, 10, found.low) == pytest.approx(0.05)


@given(st.floats(1e-9, 0.1))
def test_the_people_needed_are_the_fewest_that_prove_a_rate(rate):
    n = people_needed(rate)
    assert least_provable(n * (n - 1) // 2) <= rate < least_provable((n - 1) * (n - 2) // 2)


def test_rates_are_written_to_be_read():
    rates = (0, 0.0000123, 0.5, 0.9943, 1)
    assert list(map(percent, rates)) == ["0%", "0.0012%", "50.0%", "99.43%", "100%"]
    assert (one_in(0.0000123), one_in(0.25)) == ("1 in 81,000", "25.0%")
