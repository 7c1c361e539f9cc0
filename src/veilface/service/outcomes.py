"""What a sign-in tells its caller."""

from dataclasses import dataclass

from veilface.core.decision import Reason
from veilface.service.grants import Grant
from veilface.vision.liveness import Pose

PROMPTS = {
    Pose.AHEAD: "Look at the camera",
    Pose.LEFT: "Turn your head to your left",
    Pose.RIGHT: "Turn your head to your right",
}
_REFUSALS = {Reason.NO_MATCH, Reason.AMBIGUOUS, Reason.NOT_ALLOWED, Reason.LOCKED, Reason.NOT_LIVE}


@dataclass(frozen=True, slots=True)
class Outcome:
    """Like a `Decision`, but a challenge may also end undecided, for want of usable frames."""

    reason: Reason
    message: str
    person: str | None = None
    person_id: str | None = None
    grant: Grant | None = None

    @property
    def accepted(self) -> bool:
        return self.reason is Reason.MATCH

    @property
    def refused(self) -> bool:
        return self.reason in _REFUSALS

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True, slots=True)
class Instruction:
    """A challenge is under way. It reveals only the current step."""

    token: str  # Goes back with the next frame, and is good for that one only.
    pose: Pose
    coaching: str | None
    step: int  # From 1.
    steps: int

    @property
    def prompt(self) -> str:
        return PROMPTS[self.pose]
