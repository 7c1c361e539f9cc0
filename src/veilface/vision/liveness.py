"""The head-turn challenge, and its judge. No I/O: it is handed glimpses and the time.

A step ends as soon as the head stays in either of the two poses that it could have been asked
for. So whatever a recording shows, it fits at most one of the `ORDERS`.
"""

import random
from enum import StrEnum
from itertools import pairwise, product
from typing import NamedTuple

import msgspec
import numpy as np

from veilface.core.decision import Reason
from veilface.core.errors import PhotoError
from veilface.vision.glimpses import Glimpse
from veilface.vision.relief import relief


class Pose(StrEnum):
    """Left and right are the person's own. Frames must not be mirrored."""

    AHEAD = "ahead"
    LEFT = "left"
    RIGHT = "right"


MOVES = 6
ORDERS = [
    (Pose.AHEAD, *moves)
    for moves in product(Pose, repeat=MOVES)
    if all(a != b for a, b in pairwise((Pose.AHEAD, *moves)))
    and {Pose.LEFT, Pose.RIGHT} <= {*moves}
]

# Turns are in eye distances, and after the first step count from how the person held their head.
FACING = 0.2  # The first step needs less than this,
STEADY = 0.08  # and no more movement than this.
CENTRED, TURNED = 0.12, 0.2
SLACK = 0.03  # So that noise does not end a pose that is being held.
FAR = 0.45  # Beyond it, a face may no longer resemble itself.
RELIEF = 0.1  # In a turn, the nose must go this much further than bent paper could take it.
FRAMES = 3  # It takes this many to believe anything.

# In seconds.
FIRST_HOLD, SIDE_HOLD, AHEAD_HOLD = (0.4, 0.8), (0.3, 0.9), (0.8, 1.2)
FIRST_LIMIT, STEP_LIMIT = 15.0, 5.0
_REACTION = 1.2  # Before this, a person who has not moved needs no coaching.


class Step(NamedTuple):
    pose: Pose
    hold: float


class Verdict(NamedTuple):
    """Why a challenge failed: `NOT_LIVE`, or the reason of the frames that could not be used."""

    reason: Reason
    message: str


_WRONG_WAY = Verdict(Reason.NOT_LIVE, "the head did not move as asked; follow each prompt")
_TOO_SLOW = Verdict(Reason.NOT_LIVE, "the head did not turn far enough in time, and stay there")
_CHANGED = Verdict(Reason.NOT_LIVE, "the face changed during the challenge")
_RESTLESS = Verdict(Reason.POOR_QUALITY, "look straight at the camera, and hold still")
_TOO_FAR = Verdict(Reason.POOR_QUALITY, "turn a little less")
_TOO_FEW = Verdict(Reason.POOR_QUALITY, "too few frames came; the camera must send 3 a second")


def plan(chance: random.Random, *, end_ahead: bool = False) -> list[Step]:
    """Random poses, each to be held for a random time."""
    _, *poses = chance.choice(ORDERS)
    if end_ahead and poses[-1] is not Pose.AHEAD:
        poses.append(Pose.AHEAD)
    holds = (AHEAD_HOLD if pose is Pose.AHEAD else SIDE_HOLD for pose in poses)
    return [
        Step(pose, chance.uniform(*hold))
        for pose, hold in zip((Pose.AHEAD, *poses), (FIRST_HOLD, *holds), strict=True)
    ]


class _Tally(msgspec.Struct, array_like=True):
    """What has been seen of the current step."""

    asked: float
    usable: int = 0
    unusable: int = 0
    strangers: int = 0
    problem: Verdict = _TOO_FEW
    pose: Pose | None = None  # Where the head is now,
    since: float = 0  # since when,
    frames: int = 0  # and in how many frames.
    solid: int = 0  # Frames in a row that showed relief. It stops at `FRAMES`.


class Challenge(msgspec.Struct, array_like=True):
    """It holds a face's vector and sketch, so it is sealed wherever it goes."""

    steps: list[Step]
    same_face: float  # The least cosine between the face seen ahead and that face turned.
    tally: _Tally
    done: int = 0  # Steps.
    face: list[float] = []  # The mean of the first step's vectors: what is matched in the end.
    rest: float = 0  # The mean of its turns.
    coaching: str | None = None
    failure: Verdict | None = None
    sketch: bytes = b""  # Of the first step's last frame.

    @classmethod
    def begin(cls, steps: list[Step], same_face: float, now: float) -> "Challenge":
        return cls(steps, same_face, _Tally(now))

    def __repr__(self) -> str:
        return f"<Challenge, {self.done} of {len(self.steps)} steps done>"

    @property
    def passed(self) -> bool:
        return self.done == len(self.steps)

    @property
    def pose(self) -> Pose:
        return self.steps[self.done].pose

    def see(self, seen: Glimpse | PhotoError, now: float) -> None:
        """Take the next frame, while the challenge has neither `passed` nor a `failure`."""
        if now - self.tally.asked > (STEP_LIMIT if self.done else FIRST_LIMIT):
            self.give_up()
        elif isinstance(seen, PhotoError):
            self._unusable(Verdict(seen.reason, seen.problem))
        elif self.done:
            self._follow(seen, now)
        else:
            self._settle(seen, now)

    def give_up(self) -> Verdict:
        """Only a face that was seen well, and did not do as asked, is called not live."""
        tally = self.tally
        seen_well = tally.usable >= max(2 * FRAMES, tally.unusable)
        self.failure = (_TOO_SLOW if self.done else _RESTLESS) if seen_well else tally.problem
        return self.failure

    def _unusable(self, problem: Verdict) -> None:
        self.tally.unusable += 1
        self.tally.problem, self.coaching = problem, problem.message

    def _settle(self, seen: Glimpse, now: float) -> None:
        tally = self.tally
        tally.usable += 1
        if not (tally.frames and self._same(seen) and abs(seen.turn - self.rest) <= STEADY):
            tally.since, tally.frames = now, 0
        if abs(seen.turn) > FACING:
            tally.frames, self.coaching = 0, _RESTLESS.message
            return
        before = np.array(self.face) if tally.frames else seen.vector
        tally.frames += 1
        self.face = (before + (seen.vector - before) / tally.frames).tolist()
        self.rest += (seen.turn - self.rest) / tally.frames
        self.sketch = seen.sketch
        self._hold(now)

    def _follow(self, seen: Glimpse, now: float) -> None:
        tally, turn = self.tally, seen.turn - self.rest
        if not self._same(seen):
            if abs(turn) > FAR and not tally.strangers:
                return self._unusable(_TOO_FAR)
            tally.strangers += 1
            self.failure = _CHANGED if tally.strangers >= FRAMES else None
            return None
        tally.usable += 1
        pose = _pose_of(turn, tally.pose)
        if pose != tally.pose:
            tally.pose, tally.since, tally.frames, tally.solid = pose, now, 0, 0
        tally.frames += 1
        if pose == self.pose:
            if pose is Pose.AHEAD or self._solid(seen):
                return self._hold(now)
        elif pose not in (None, self.steps[self.done - 1].pose) and tally.frames >= FRAMES:
            on_its_way = pose is Pose.AHEAD and now - tally.since < AHEAD_HOLD[0]
            self.failure = None if on_its_way else _WRONG_WAY
        advice = "look straight at the camera" if self.pose is Pose.AHEAD else "turn further"
        if pose == self.pose and abs(turn) > FAR:
            advice = _TOO_FAR.message
        self.coaching = advice if now - tally.asked > _REACTION else None
        return None

    def _hold(self, now: float) -> None:
        self.coaching = "hold still"
        frames = self.tally.frames if self.pose is Pose.AHEAD else self.tally.solid
        if frames >= FRAMES and now - self.tally.since >= self.steps[self.done].hold:
            self.done, self.tally, self.coaching = self.done + 1, _Tally(now), None

    def _solid(self, seen: Glimpse) -> bool:
        """A turn without relief is bent paper, or a head turned too little or too far."""
        tally = self.tally
        if tally.solid < FRAMES:
            stands_out = relief(self.sketch, seen.sketch, seen.turn - self.rest) >= RELIEF
            tally.solid = tally.solid + 1 if stands_out else 0
        return tally.solid > 0

    def _same(self, seen: Glimpse) -> bool:
        return bool(seen.vector @ self.face >= self.same_face * np.linalg.norm(self.face))


def _pose_of(turn: float, held: Pose | None) -> Pose | None:
    """None between two poses."""
    depths = {Pose.AHEAD: CENTRED - abs(turn), Pose.LEFT: turn - TURNED, Pose.RIGHT: -turn - TURNED}
    return next((p for p, depth in depths.items() if depth >= (-SLACK if p == held else 0)), None)
