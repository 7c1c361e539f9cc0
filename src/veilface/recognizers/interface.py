"""What a gallery and an evaluation need of a recognizer."""

from typing import TYPE_CHECKING, Protocol

from veilface.core.face import Floats
from veilface.core.offers import Learner, Matcher
from veilface.core.policy import Policy
from veilface.core.settings import ModelTie

if TYPE_CHECKING:
    from veilface.vision.reading import Photo


__all__ = ["Matcher", "Recognizer"]


class Recognizer(Learner, Protocol):
    @property
    def policy(self) -> Policy:
        """The shipped thresholds."""

    @property
    def tie(self) -> ModelTie:
        """Names whatever decides which features a photo gets."""

    @property
    def dimensions(self) -> int:
        """The length of a photo's features."""

    def describe(self, photo: "Photo", *, central: bool = False, enrolling: bool = False) -> Floats:
        """One photo's features, or a `PhotoError`. Threads may call it at once.

        `central` takes the face nearest the middle. `enrolling` may spend more time.
        """
