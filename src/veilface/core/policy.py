"""Thresholds and attempt limits."""

import math
from dataclasses import dataclass
from enum import StrEnum

MAX_TEMPLATES = 10  # Per person.
HIGHEST_THRESHOLD = 0.99
FALSE_MATCH_RATE = 1e-4  # What `verify` aims at.


class Purpose(StrEnum):
    """What a comparison is for. Nodes derive the threshold from it; nobody sends one."""

    VERIFY = "verify"
    IDENTIFY = "identify"
    # These two come before an enrolment, and admit nobody.
    SCREEN = "screen"  # Is the face enrolled already?
    ADD = "add"  # Would a further template pass as that person already?


@dataclass(frozen=True, slots=True)
class Policy:
    """Thresholds are cosines, above 0 and at most 0.99."""

    verify: float
    identify: float  # Among up to 100 templates.
    same_person: float  # Between the photos of one enrolment.
    growth: float = 0.05  # Added for each tenfold rise in the templates compared.
    free_failures: int = 5
    retry_seconds: float = 30
    lock_after: int = 50
    # For each credential that comes over the network.
    misses_per_minute: int = 30
    misses_per_day: int = 500
    answers_per_minute: int = 600  # From each node of a cluster.

    def threshold(self, purpose: Purpose, templates: int) -> float:
        """Each further template is one more chance of a false match, so the bar rises."""
        base, included = {
            Purpose.VERIFY: (self.verify, 1),
            Purpose.IDENTIFY: (self.identify, 100),
            Purpose.SCREEN: ((self.verify + self.identify) / 2, 100),
            Purpose.ADD: (self.verify, 1),
        }[purpose]
        raised = base + self.growth * math.log10(max(templates, included) / included)
        return min(raised, HIGHEST_THRESHOLD)
