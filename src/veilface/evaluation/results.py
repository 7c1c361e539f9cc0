"""What an evaluation found. Rates are fractions. Nothing here holds a face or its features."""

from dataclasses import asdict, dataclass, field
from typing import Any

from veilface.core.policy import Policy
from veilface.core.records import Skipped
from veilface.evaluation.intervals import Estimate

Points = list[tuple[float, float]]  # A rate of false matches, and the rate of misses there.


@dataclass(frozen=True, slots=True)
class Comparison:
    enrolled: str
    probe: str
    score: float


@dataclass(frozen=True, slots=True)
class Verification:
    enrolment_photos: int | None  # None: all of a person's photos outside the probe's fold.
    genuine_trials: int
    impostor_trials: int
    pairs_of_people: int
    auc: Estimate
    eer: Estimate
    threshold: float  # The policy's, at which the next three are taken.
    false_match: Estimate
    false_non_match: Estimate  # Among usable photos.
    false_reject: Estimate  # An unusable photo counts as a miss, as in all other figures.
    miss_at: dict[str, Estimate]  # By false-match rate, as far down as the trials reach.
    curve: Points
    worst_impostors: list[Comparison]
    worst_genuine: list[Comparison]


@dataclass(frozen=True, slots=True)
class ListedPairs:
    unusable: int  # Pairs that were refused because of a photo.
    accuracy: Estimate
    by_fold: list[float]
    verification: Verification


@dataclass(frozen=True, slots=True)
class Confusion:
    person: str
    taken_for: str
    photos: int


@dataclass(frozen=True, slots=True)
class Ranking:
    """Closed-set identification. Precision, recall and F1 are means over people."""

    probes: int
    rank1: Estimate
    cmc: list[float]
    precision: Estimate
    recall: Estimate
    f1: Estimate
    confusions: list[Confusion]


@dataclass(frozen=True, slots=True)
class Search:
    """Open-set identification, in galleries of one size."""

    gallery_size: int
    enrolment_photos: int | None
    member_trials: int
    stranger_trials: int
    threshold: float
    false_alarm: Estimate
    miss: Estimate  # Refused, misnamed, ambiguous or unusable.
    curve: Points


@dataclass(frozen=True, slots=True)
class Agreement:
    """Decisions of a real gallery, against those worked out in the clear."""

    decisions: int
    accepted: int
    agreed: int
    widest_gap: float | None  # Between score and threshold, where they disagreed.


@dataclass(slots=True)
class Figures:
    people: int
    photos: int
    unusable: list[Skipped]
    pairs: ListedPairs | None = None
    verification: list[Verification] = field(default_factory=list)
    ranking: Ranking | None = None
    searches: list[Search] = field(default_factory=list)
    not_measured: list[str] = field(default_factory=list)

    @property
    def main(self) -> Verification | None:
        """The listed pairs if there are any, or else all pairs."""
        return self.pairs.verification if self.pairs else next(iter(self.verification), None)

    def as_dict(self) -> dict[str, Any]:
        headline = {
            "auc": self.main and self.main.auc.value,
            "eer": self.main and self.main.eer.value,
            "accuracy": self.pairs and self.pairs.accuracy.value,
            "rank1": self.ranking and self.ranking.rank1.value,
        }
        return headline | asdict(self)


@dataclass(frozen=True, slots=True)
class Evaluation:
    method: str
    model: str
    policy: Policy
    overall: Figures
    groups: dict[str, Figures]
    protected: Agreement | None
    skipped: list[Skipped]  # Files that belong to nobody.

    def as_dict(self) -> dict[str, Any]:
        """What `--json` prints: the overall figures stand at the top level."""
        others = {name: value for name, value in asdict(self).items() if name != "overall"}
        groups = {name: figures.as_dict() for name, figures in self.groups.items()}
        return {"method": self.method} | self.overall.as_dict() | others | {"groups": groups}
