"""What a gallery and an evaluation need of a recognizer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from veilface.core.face import Floats
from veilface.core.policy import Policy
from veilface.core.settings import ModelTie

if TYPE_CHECKING:
    from veilface.vision.reading import Photo


class Matcher(Protocol):
    """A score is at most 1, and higher for faces that are more alike."""

    def template(self, features: Floats, person: int | None = None) -> Floats:
        """One row from the rows of one enrolment. `person` is their label in `learn`, if any."""

    def scores(self, probes: Floats, templates: Floats) -> Floats:
        """A (probes, templates) matrix. Probes are rows of features."""


class Recognizer(Protocol):
    @property
    def policy(self) -> Policy:
        """The shipped thresholds."""

    @property
    def tie(self) -> ModelTie:
        """Names whatever decides which features a photo gets."""

    @property
    def dimensions(self) -> int:
        """The length of a photo's features."""

    @property
    def learns(self) -> bool:
        """Whether `learn` uses its arguments. If so, never score a probe that it was shown."""

    def describe(self, photo: "Photo", *, central: bool = False, enrolling: bool = False) -> Floats:
        """One photo's features, or a `PhotoError`. Threads may call it at once.

        `central` takes the face nearest the middle. `enrolling` may spend more time.
        """

    def learn(self, features: Floats, people: Sequence[int]) -> Matcher:
        """The matcher for these rows of features, each labelled with a person."""
