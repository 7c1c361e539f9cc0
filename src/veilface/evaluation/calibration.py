"""A gallery's thresholds from a site's own photos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from veilface.bulk.parallel import Progress
from veilface.core.errors import InvalidInputError
from veilface.core.face import Floats
from veilface.core.folders import StrPath
from veilface.core.policy import FALSE_MATCH_RATE, HIGHEST_THRESHOLD, Policy
from veilface.core.records import Skipped
from veilface.evaluation.curves import Tally
from veilface.evaluation.facesets import FaceSet
from veilface.evaluation.features import Described, TooFewError, describe
from veilface.evaluation.intervals import Estimate, least_provable, resample
from veilface.evaluation.results import Comparison
from veilface.evaluation.rounds import enrolment_sizes, rounds
from veilface.evaluation.verification import Compared, compare, worst
from veilface.gallery import Gallery

RATE_RANGE = (1e-9, 0.1)
STRICTER = 10  # Each of the 100 comparisons of an `identify` gets a tenth of `verify`'s rate.
_STEPS = 1000  # Thresholds are rounded up to three decimals.


@dataclass(frozen=True, slots=True)
class Calibration:
    false_match_rate: float
    supported: bool  # Whether the people suffice to prove that rate. If not, nothing is lowered.
    provable_rate: float
    people: int
    people_needed: int
    before: Policy
    after: Policy
    false_reject: float | None  # Of these photos, at the new `verify` threshold.
    worst_impostors: list[Comparison]
    unusable: list[Skipped]


def calibrate(
    gallery: Gallery,
    source: StrPath | FaceSet,
    *,
    false_match_rate: float = FALSE_MATCH_RATE,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Calibration:
    """Set `verify` for this rate, and `identify` for ten times as many strangers accepted.

    It is audited even if no threshold moves.
    """
    check_rate(false_match_rate)
    faces = source if isinstance(source, FaceSet) else FaceSet.read(source)
    described = describe(faces, gallery.recognizer, progress)
    calibration = propose(described, gallery.policy(), false_match_rate)
    if not dry_run:
        verify, identify = calibration.after.verify, calibration.after.identify
        gallery.set_policy(replace(gallery.policy(), verify=verify, identify=identify))
    return calibration


def check_rate(rate: float) -> None:
    if not RATE_RANGE[0] <= rate <= RATE_RANGE[1]:
        raise InvalidInputError(
            f"the false-match rate is a fraction from {RATE_RANGE[0]:g} to {RATE_RANGE[1]:g}, "
            f"such as 0.0001 for 1 in 10,000, not {rate}"
        )


def rounded_up(threshold: float) -> float:
    return max(math.ceil(threshold * _STEPS), 1) / _STEPS


def propose(
    described: Described, before: Policy, rate: float, *, lower: bool = True
) -> Calibration:
    """The upper end of each threshold's interval, for the kind of enrolment that needs most."""
    faces, people = described.faces, described.by_person()
    sizes = [size for size in enrolment_sizes(described) if (size or 1) <= max(map(len, people))]
    kinds = [compare(rounds(described, size, strangers=True)) for size in sizes]
    genuine, impostor, pairs_of_people = kinds[0]
    if not impostor.total:
        raise TooFewError("these photos give no comparison of two different people")
    rates, provable = (rate, rate / STRICTER), least_provable(pairs_of_people)
    needed = np.max([[t.high for t in thresholds_for(k, faces, rates)] for k in kinds], axis=0)
    verify, identify = map(rounded_up, needed)
    closest = worst(impostor, -impostor.scores, faces)
    if identify > HIGHEST_THRESHOLD:
        raise InvalidInputError(
            f"no threshold keeps {closest[0].enrolled} and {closest[0].probe} apart; "
            "if they show one person, put them in one folder. Nothing was changed"
        )
    if provable > rates[0] or not lower:
        verify = max(verify, before.verify)
    if provable > rates[1] or not lower:
        identify = max(identify, before.identify, verify)

    tally = Tally(genuine, impostor, faces.people)
    return Calibration(
        false_match_rate=rate,
        supported=provable <= rate,
        provable_rate=provable,
        people=len(people),
        people_needed=people_needed(rate),
        before=before,
        after=replace(before, verify=verify, identify=identify),
        false_reject=tally.curve(np.ones(tally.people)).at(verify)[1] if genuine.total else None,
        worst_impostors=closest,
        unusable=[*faces.skipped, *described.problems.values()],
    )


def thresholds_for(compared: Compared, faces: FaceSet, rates: Sequence[float]) -> list[Estimate]:
    tally = Tally(compared.genuine, compared.impostor, faces.people)

    def figures(copies: Floats) -> list[float]:
        curve = tally.curve(copies)
        empty = np.isnan(curve.false_matches[0])
        return [np.nan if empty else curve.threshold_for(rate) for rate in rates]

    return resample(figures, tally.people)


def people_needed(rate: float) -> int:
    """The fewest people whose pairs could prove `rate`."""
    pairs = math.ceil(math.log(0.05) / math.log1p(-rate))
    return math.ceil((1 + math.sqrt(1 + 8 * pairs)) / 2)
