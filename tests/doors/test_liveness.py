"""The judge alone, on made-up turns; and the measure of a turn, on real faces."""

import io
import random
from collections import Counter
from unittest import mock

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from tests.support.data import FACE_SETS, needs
from tests.support.models import recognizer
from tests.support.turns import paper, photo
from veilface import NoFaceError
from veilface.vision import liveness
from veilface.vision.geometry import TEMPLATE
from veilface.vision.glimpses import Glimpse, glimpse, turn_of
from veilface.vision.liveness import ORDERS, RELIEF, TURNED, Challenge, Pose, Step, plan
from veilface.vision.relief import relief

ADA, BOB = np.eye(2)
PRINT = ADA.copy()  # Her face, without relief.
TURNS = {Pose.AHEAD: 0.0, Pose.LEFT: 0.3, Pose.RIGHT: -0.3}
ORDER = (Pose.AHEAD, Pose.LEFT, Pose.RIGHT, Pose.AHEAD, Pose.RIGHT, Pose.AHEAD, Pose.LEFT)


def judged(order, scenes):
    """Each scene is (turn, tenths of a second, face); a turn of None shows nobody."""
    steps = [Step(pose, 0.85 if pose is Pose.AHEAD else 0.45) for pose in order]
    challenge, frames = Challenge.begin(steps, 0.4, 0), []
    for turn, tenths, *face in scenes:
        seen = Glimpse(face[0] if face else ADA, turn, None, None, bool(face) and face[0] is PRINT)
        frames += [NoFaceError("nobody") if turn is None else seen] * tenths
    with mock.patch.object(liveness, "relief", lambda _, flat, __: 0 if flat else 1):
        for number, frame in enumerate(frames):
            if not (challenge.passed or challenge.failure):
                challenge.see(frame, number / 10)
    return challenge


def obeying(order, offset=0.0):
    return [(TURNS[pose] + offset, 12) for pose in order]


@given(
    st.sampled_from(ORDERS),
    st.lists(st.tuples(st.integers(0, 7), st.none() | st.floats(-0.5, 0.5), st.integers(1, 12))),
)
@example(ORDER, [(2, 0.0, 7), (2, 0.15, 1), (2, 0.0, 7)])
def test_any_recording_fits_at_most_one_order(order, extras):
    scenes = obeying(order)
    for place, turn, tenths in extras[:4]:
        scenes.insert(place, (turn, tenths))
    assert sum(judged(other, scenes).passed for other in ORDERS) <= 1


def test_each_order_passes_when_it_is_obeyed_and_all_are_as_likely():
    assert len(ORDERS) == 2**6 - 2  # Two choices a move, less the two that keep to one side.
    assert all(judged(order, obeying(order)).passed for order in ORDERS)
    chance = random.Random(0)
    plans = [plan(chance) for _ in range(6200)]
    counts = Counter(tuple(step.pose for step in steps) for steps in plans)
    assert set(counts) == set(ORDERS)
    assert max(counts.values()) < 140
    assert len({steps[1].hold for steps in plans}) == len(plans)


def test_turns_count_from_how_the_head_was_held():
    assert judged(ORDER, obeying(ORDER, 0.15)).passed
    assert not judged(ORDER, obeying(ORDER, 0.25)).passed


@pytest.mark.parametrize(
    ("place", "scene", "failure"),
    [
        (1, (-0.3, 2), None),  # A glitch.
        (1, (-0.3, 3), "did not move as asked"),
        (2, (0.0, 6), None),  # On the way from left to right.
        (2, (0.0, 11), "did not move as asked"),
        (2, (None, 10), None),
        (2, (None, 60), "nobody"),
        (1, (0.15, 60), "did not turn far enough"),
        (1, (0.3, 20, PRINT), None),
        (1, (0.3, 60, PRINT), "did not turn far enough"),
        (1, (-0.3, 3, PRINT), "did not move as asked"),
        (1, (0.3, 2, BOB), None),
        (1, (0.3, 3, BOB), "face changed"),
        (1, (0.8, 10, BOB), None),  # In profile, nobody looks like themselves.
        (1, (0.8, 60, BOB), "a little less"),
    ],
)
def test_what_is_forgiven(place, scene, failure):
    scenes = obeying(ORDER)
    scenes.insert(place, scene)
    challenge = judged(ORDER, scenes)
    assert challenge.passed if failure is None else failure in challenge.failure.message


def test_another_face_is_not_excused_by_turning_far():
    assert "changed" in judged(ORDER, [(0, 12), (0.3, 1, BOB), (0.8, 2, BOB)]).failure.message


def test_a_pose_must_be_held():
    assert judged(ORDER, [(0, 12), (0.3, 4), (0, 3), (0.3, 4)]).done == 1
    assert judged(ORDER, [(0, 12), (0.3, 6)]).done == 2


def test_every_turn_needs_relief_in_frames_that_follow_each_other():
    assert judged(ORDER, [(0, 12), *[(0.3, 2), (0.3, 1, PRINT)] * 9]).done == 1
    assert judged(ORDER, [(0, 12), (0.3, 12), (-0.3, 30, PRINT)]).done == 2


def test_it_coaches():
    assert judged(ORDER, [(0, 12), (0.6, 15, PRINT)]).coaching == "turn a little less"
    assert judged(ORDER, [(0, 12), (0.3, 15, PRINT)]).coaching == "turn further"
    assert judged(ORDER, [(0.3, 1)]).coaching.startswith("look straight")
    assert judged(ORDER, [(0, 12), (0.15, 3)]).coaching is None
    assert judged(ORDER, [(0, 12), (0.15, 15)]).coaching == "turn further"
    assert judged(ORDER, [(0, 12), (0.3, 2)]).coaching == "hold still"


def test_the_face_that_is_matched_is_only_the_one_that_turned():
    challenge = judged(ORDER, [(0, 7, BOB), *obeying(ORDER)])
    assert (challenge.passed, challenge.face) == (True, ADA.tolist())
    assert repr(challenge) == "<Challenge, 7 of 7 steps done>"


@given(st.lists(st.floats(-0.3, 0.3), min_size=8, max_size=8), st.floats(-10, 10))
def test_no_view_of_a_plane_changes_the_turn(entries, aside):
    view = np.eye(3) + np.reshape([*entries, 0], (3, 3)) * [[1, 1, 99], [1, 1, 99], [0.01, 0.01, 0]]
    points = np.column_stack([TEMPLATE, np.ones(5)])
    points[2, 0] += aside
    seen = points @ view.T
    assert turn_of(seen[:, :2] / seen[:, 2:]) == pytest.approx(aside / 35.2372, abs=1e-3)


def look(pixels):
    return glimpse(recognizer().finder, recognizer().embed, np.asarray(pixels))


def turn_in(pixels):
    seen = look(pixels)
    return seen.turn if isinstance(seen, Glimpse) else np.nan


@needs("pointing04")
@pytest.mark.parametrize("person", range(1, 11))
def test_a_real_head_turns_and_its_print_does_not(person):
    left, ahead, right = (
        np.asarray(Image.open(io.BytesIO(photo(person, p)))) for p in (-45, 0, 45)
    )
    assert turn_in(left) - TURNED > turn_in(ahead) > turn_in(right) + TURNED
    assert np.ptp([turn_in(paper(ahead, degrees)) for degrees in (-45, 0, 45)]) < 2 * TURNED


def reliefs(ahead, *turned):
    return [relief(ahead.sketch, view.sketch, view.turn - ahead.turn) for view in turned]


@needs("pointing04")
@pytest.mark.parametrize("person", range(1, 6))
def test_a_real_nose_stands_out_and_that_of_a_bent_print_does_not(person):
    pictures = [np.asarray(Image.open(io.BytesIO(photo(person, p)))) for p in (0, -45, 45)]
    head = [look(picture) for picture in pictures]
    assert min(reliefs(*head)) > RELIEF
    for bend in ({"curl": 4}, {"curl": 6, "lean": 10, "tip": 10}, {"fold": 1}, {"fold": -1}):
        views = (paper(pictures[0], d, middle=head[0].place[2], **bend) for d in (0, -35, 35))
        assert max(reliefs(*map(look, views))) < RELIEF


@pytest.mark.parametrize("turn", [-50, -0.3, 0.3])
def test_blank_and_unrelated_sketches_show_no_relief(turn):
    blank, noise = bytes(56 * 56), random.Random(0).randbytes
    assert relief(blank, blank, turn) == relief(noise(56 * 56), noise(56 * 56), turn) == 0


@needs("nuaa")
def test_a_moved_and_bent_print_never_shows_both_sides():
    turns = [turn_in(Image.open(f)) for f in (FACE_SETS / "nuaa" / "print" / "0004").iterdir()]
    assert np.nanmax(turns) - np.nanmin(turns) < 2 * TURNED
