"""A profile is a kind of features, a way to match them, and its thresholds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from veilface.core.errors import InvalidInputError
from veilface.core.face import Floats, Pixels
from veilface.core.offers import Matcher
from veilface.core.policy import Policy
from veilface.recognizers.arbbpnn import extension, paper

PAPER_LEVELS = (0.01, 0.05, 0.1, 0.15, 0.2, 0.25)
LEVELS = (0.0001, 0.001, *PAPER_LEVELS)


class Ranker(Matcher, Protocol):
    def nearness(self, probes: Floats, templates: Floats) -> Floats:
        """Like `scores`, but only its order means anything."""

    def position(self, rows: Floats) -> Floats:
        """The few values of each row that an index clusters."""


@dataclass(frozen=True, slots=True)
class Profile:
    features: Callable[[Pixels], Floats]
    dimensions: int
    matcher: Ranker
    policy: Policy
    level: float  # What a search uses unless told otherwise.
    calibrated: tuple[float, ...] = ()  # The threshold at each of LEVELS, if not a p-value.
    aligns: bool = True

    def threshold(self, level: float) -> float:
        """A calibrated level is the share of strangers who pass, so a larger one admits more.

        The paper's is a significance level, so a larger one admits fewer.
        """
        if not LEVELS[0] <= level <= LEVELS[-1]:
            raise InvalidInputError(
                f"a level is from {LEVELS[0]:.2%} to {LEVELS[-1]:.0%}, not {100 * level:g}%"
            )
        if not self.calibrated:
            return level
        return float(np.interp(np.log(level), np.log(LEVELS), self.calibrated))


# scripts/arbbpnn_calibrate.py prints the policies and the calibrated thresholds.
_DEFAULT = Profile(
    extension.features,
    extension.DIMENSIONS,
    extension.BlendMatcher(in_colour=(0.68, 0.17, 0, 0.15), in_grey=(1, 0, 0, 0)),
    Policy(verify=0.78, identify=0.8, same_person=0.2, growth=0.02),
    level=0.001,
    calibrated=(0.72, 0.708, 0.655, 0.552, 0.477, 0.441, 0.417, 0.392),
)
# Without alignment, structure says less and the histograms must say more.
_CROPS = replace(
    _DEFAULT,
    matcher=extension.BlendMatcher(in_colour=(0.3, 0.1, 0.1, 0.5), in_grey=(0.5, 0, 0.5, 0)),
    policy=Policy(verify=0.83, identify=0.85, same_person=0.1, growth=0.02),
    calibrated=(0.764, 0.72, 0.684, 0.581, 0.509, 0.448, 0.422, 0.398),
    aligns=False,
)
# The paper has no check that an enrolment shows one person, and its features could not make one.
_PAPER = Profile(
    paper.features,
    paper.DIMENSIONS,
    paper.TwoSampleMatcher(),
    Policy(verify=0.15, identify=0.15, same_person=paper.NEGLIGIBLE**2, growth=0),
    level=0.15,
)
_PROFILES = {
    None: _DEFAULT,
    "crops": _CROPS,
    "paper": _PAPER,
    "paper-crops": replace(_PAPER, aligns=False),
}


def profile_named(name: str | None) -> Profile:
    if name not in _PROFILES:
        others = ", ".join(filter(None, _PROFILES))
        raise InvalidInputError(
            f"arbbpnn has no profile {name!r}; besides the default it has: {others}"
        )
    return _PROFILES[name]
