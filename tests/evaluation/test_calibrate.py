from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.evaluation.synthetic import crowd
from veilface import Gallery, InvalidInputError
from veilface.core.policy import Policy
from veilface.evaluation import calibrate
from veilface.evaluation.calibration import propose
from veilface.evaluation.features import describe


@settings(max_examples=15)
@given(st.integers(2, 12), st.integers(1, 4), st.floats(0.05, 0.99), st.floats(1e-6, 0.01))
def test_too_few_people_never_lower_a_threshold(people, each, threshold, rate):
    before = Policy(threshold, threshold, 0.3)
    found = propose(describe(*crowd(people, each)), before, rate)
    assert not found.supported
    assert found.after.identify >= found.after.verify >= threshold
    assert replace(found.after, verify=threshold, identify=threshold) == before


def test_enough_people_lower_it_and_the_rate_holds_for_others():
    found = propose(describe(*crowd(100, 1)), Policy(0.9, 0.9, 0.3), 1e-3)
    others = crowd(1000, 1, seed=1)[1].rows
    rate = np.mean((others @ others.T)[np.triu_indices(1000, 1)] >= found.after.verify)
    assert found.supported
    assert 1e-5 < rate <= 1e-3
    assert found.after.identify == 0.9  # Its stricter rate is beyond 100 people.


def test_one_photo_under_two_names_is_refused():
    faces, lookup = crowd(5, 2)
    lookup.rows[2] = lookup.rows[0]
    with pytest.raises(InvalidInputError, match=r"p[01]/[02] and p[01]/[02]"):
        propose(describe(faces, lookup), lookup.policy, 1e-4)


def test_a_loose_gallery_is_tightened_and_every_run_is_audited(site, folder):
    ada, bob = site / "Ada" / "Ada_0001.pgm", sorted((site / "Bob").iterdir())
    with Gallery.create(folder, threshold=0.01) as gallery:
        gallery.enroll("Ada", ada)
        assert any(gallery.verify("Ada", photo) for photo in bob)
        planned = calibrate(gallery, site, dry_run=True)
        assert gallery.policy() == planned.before != planned.after
        assert calibrate(gallery, site).after == planned.after == gallery.policy()
        gallery.unlock("Ada")
        assert [gallery.verify("Ada", photo).reason for photo in bob] == ["no_match"] * 4
        assert calibrate(gallery, site).after == planned.after
        assert [entry.event for entry in gallery.audit()].count("policy") == 2


@pytest.mark.parametrize("rate", [0, -1, 1, 10_000, float("nan")])
def test_a_rate_must_be_a_small_fraction(vector_gallery, site, rate):
    with pytest.raises(InvalidInputError, match="is a fraction"):
        calibrate(vector_gallery, site, false_match_rate=rate)
