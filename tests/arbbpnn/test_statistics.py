"""The two-sample tests and the index."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats import multivariate

from veilface.recognizers.arbbpnn import paper
from veilface.recognizers.arbbpnn.index import FUZZIFIER, Index, fuzzy_c_means
from veilface.recognizers.arbbpnn.statistics import Sample, box_m, hotelling_t2

seeds = st.integers(0, 2**32 - 1)


@given(seeds, st.integers(2, 20), st.integers(60, 400), st.integers(60, 400))
def test_both_statistics_agree_with_statsmodels(seed, p, n1, n2):
    random = np.random.default_rng(seed)
    a = random.normal(size=(p, n1))
    b = (np.eye(p) + random.normal(0, 0.03, (p, p))) @ random.normal(0.05, 1, (p, n2))
    first, second = Sample.of(a), Sample.of(b)
    theirs = multivariate.test_cov_oneway([np.cov(a), np.cov(b)], [n1, n2])
    box = box_m(first, second)

    assert (box.value, box.freedom) == pytest.approx((theirs.statistic_chi2, theirs.df_chi2))
    assert box.p_value == pytest.approx(theirs.pvalue_chi2)
    t2 = multivariate.test_mvmean_2indep(a.T, b.T).t2
    assert hotelling_t2(first, second) == pytest.approx((t2, p))


def test_samples_of_one_gaussian_are_rejected_as_often_as_the_level_says():
    random, trials = np.random.default_rng(0), 1000
    mixing = random.normal(size=(20, 20))

    def samples():
        each = [Sample.of(mixing @ random.normal(size=(20, 1000))) for _ in range(trials)]
        return Sample(*map(np.array, zip(*each, strict=True)))

    first, second = samples(), samples()
    for test in (box_m, hotelling_t2):
        p_values = test(first, second).p_value
        for level in (0.01, 0.05, 0.15, 0.25):
            error = np.sqrt(level * (1 - level) / trials)
            assert (p_values < level).mean() == pytest.approx(level, abs=3 * error)


@given(seeds, st.lists(st.integers(5, 50), min_size=1, max_size=4))
def test_pooling_equals_joining_the_observations(seed, sizes):
    random = np.random.default_rng(seed)
    parts = [random.normal(size, 1, (3, size)) for size in sizes]
    pooled = Sample(*map(np.array, zip(*map(Sample.of, parts), strict=True))).pooled()
    for found, expected in zip(pooled, Sample.of(np.hstack(parts)), strict=True):
        assert found == pytest.approx(expected)


def test_the_rule_needs_both_tests_to_pass():
    random = np.random.default_rng(1)
    vectors = random.normal(size=(20, 88, 64))
    centred = vectors - vectors.mean(axis=(1, 2), keepdims=True)
    rows = np.array([paper.row_of(v) for v in (vectors, vectors + 0.05, vectors + centred / 8)])
    same, shifted, stretched = paper.TwoSampleMatcher().scores(rows[:1], rows)[0]

    assert same == pytest.approx(1)
    assert max(shifted, stretched) < 1e-6


def test_grey_is_tested_against_the_four_elements_of_y():
    vectors = np.random.default_rng(2).normal(size=(20, 88, 64))
    other = np.where(np.isin(np.arange(20), [4, 5, 14, 15])[:, None, None], vectors, vectors + 1)
    pictures = vectors, other, vectors[[4, 5, 14, 15]], vectors[:4] + 1
    rows, matcher = np.array([paper.row_of(each) for each in pictures]), paper.TwoSampleMatcher()
    expected = [[1, 0, 1, 0], [0, 1, 1, 0], [1, 1, 1, 0], [0, 0, 0, 1]]

    assert np.argsort(-matcher.nearness(rows[:1], rows)[0]).tolist() == [0, 1, 2, 3]
    assert matcher.scores(rows, rows) == pytest.approx(np.array(expected), abs=1e-6)
    assert matcher.scores(rows, matcher.template(rows[1:3])[None])[:, 0].round().tolist() == [
        *expected[2]
    ]


@given(seeds)
def test_fuzzy_c_means_ends_at_bezdeks_fixed_point(seed):
    random = np.random.default_rng(seed)
    points = np.concatenate([random.normal(centre, 1, (20, 2)) for centre in (0, 6)])
    memberships = fuzzy_c_means(points, 2, seed)
    centres = [np.average(points, 0, weights) for weights in memberships.T**FUZZIFIER]
    distances = np.linalg.norm(points[:, None] - centres, axis=2)
    ratios = distances[:, :, None] / distances[:, None]
    assert memberships == pytest.approx(1 / (ratios ** (2 / (FUZZIFIER - 1))).sum(axis=2), abs=1e-6)


def test_the_index_files_each_point_once_under_a_median_key():
    random = np.random.default_rng(0)
    points = np.concatenate([random.normal(centre, 1, (50, 3)) for centre in (0, 30)]) * (1, 9, 99)
    index = Index(points, clusters=2)
    standard = (points - points.mean(axis=0)) / points.std(axis=0)

    for group in (range(50), range(50, 100)):
        home = index.nearest(points[group[0]])[0]
        assert index.members[home].tolist() == list(group)
        assert index.keys[home] == pytest.approx(np.median(standard[group], axis=0))


@pytest.mark.parametrize("count", [1, 3, 20])
def test_identical_points_share_a_cluster(count):
    assert [members.tolist() for members in Index(np.ones((count, 4))).members] == [[*range(count)]]
