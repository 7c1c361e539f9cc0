"""Figures in plain words, for the terminal and the report alike."""

from collections import Counter

import numpy as np

from veilface.core.policy import FALSE_MATCH_RATE
from veilface.evaluation.intervals import Estimate
from veilface.evaluation.results import Agreement, Evaluation, Figures, Verification

FALSE_ALARM_AIM = 1e-3
TOLERABLE_MISSES = 0.1


def percent(rate: float) -> str:
    """Two significant digits, of the rate or of what it lacks to 100%."""
    nearest = 100 * min(rate, 1 - rate)
    decimals = max(1, 1 - int(np.floor(np.log10(nearest)))) if nearest > 1e-9 else 0
    return f"{100 * rate:.{min(decimals, 3) if rate > 0.5 else decimals}f}%"


def with_interval(rate: Estimate) -> str:
    return f"{percent(rate.value)} ({percent(rate.low)[:-1]} to {percent(rate.high)})"


def one_in(rate: float) -> str:
    if not 0 < rate < 0.1:
        return percent(rate) if rate else "none"
    return f"1 in {float(f'{1 / rate:.2g}'):,.0f}"


def enrolment(photos: int | None) -> str:
    return {None: "4/5 of the photos", 1: "1 photo"}.get(photos, f"{photos} photos")


def verdict(evaluation: Evaluation) -> list[str]:
    figures = evaluation.overall
    sentences = [_security(figures.verification)] if figures.verification else []
    sentences += [
        f"Enrolled from {enrolment(found.enrolment_photos)}, the right person is turned away "
        f"in {percent(found.false_reject.value)} of tries."
        for found in figures.verification
    ]
    if pairs := figures.pairs:
        sentences.append(
            f"Of the listed pairs, {percent(pairs.accuracy.value)} are judged rightly."
        )
    sentences += _searching(figures)
    sentences += _groups(evaluation.groups)
    sentences.append(_photos(figures))
    if evaluation.skipped:
        sentences.append(f"Files or folders that belong to nobody: {len(evaluation.skipped):,}.")
    if evaluation.protected:
        sentences.append(_agreement(evaluation.protected))
    return sentences + [f"Not measured: {what}." for what in figures.not_measured]


def _security(measured: list[Verification]) -> str:
    rate = max((found.false_match for found in measured), key=lambda rate: rate.value)
    seen = f"At the threshold {measured[0].threshold:.3f}, verify accepts " + (
        f"{one_in(rate.value)} of the impostors" if rate.value else "no impostor"
    )
    aim = f"the aim of {one_in(FALSE_MATCH_RATE)}"
    if rate.value > FALSE_MATCH_RATE:
        return (
            f"{seen}, which misses {aim}. Look for one person under two names among the worst "
            "errors, then run `veilface calibrate`."
        )
    if rate.high > FALSE_MATCH_RATE:
        return f"{seen}. These people are too few to prove {aim}: it could be {one_in(rate.high)}."
    return f"{seen}, which meets {aim}."


def _searching(figures: Figures) -> list[str]:
    if not figures.searches:
        return []
    found = max(figures.searches, key=lambda s: (s.gallery_size, s.enrolment_photos or 0))
    poor = found.false_alarm.value > FALSE_ALARM_AIM or found.miss.value > TOLERABLE_MISSES
    alarms = found.false_alarm.value
    return [
        f"Among {found.gallery_size:,} people enrolled from {enrolment(found.enrolment_photos)}, "
        f"identify misses {percent(found.miss.value)} of their tries, and accepts "
        + (f"{one_in(alarms)} of the strangers." if alarms else "no stranger.")
        + " At this size, ask for a name and use verify." * poor
    ]


def _groups(groups: dict[str, Figures]) -> list[str]:
    measured = {name: group.verification[0] for name, group in groups.items() if group.verification}
    sentences = [f"The group {n} is too small to measure." for n in groups if n not in measured]
    for what, rates in (
        ("impostors accepted", {name: v.false_match.value for name, v in measured.items()}),
        ("right tries turned away", {name: v.false_reject.value for name, v in measured.items()}),
    ):
        if len(set(rates.values())) > 1:
            order = sorted(rates, key=rates.__getitem__)
            ends = (f"{percent(rates[name])} ({name})" for name in (order[0], order[-1]))
            sentences.append(f"By group, the {what} range from {' to '.join(ends)}.")
    return sentences


def _photos(figures: Figures) -> str:
    photos = f"{figures.photos:,} photos of {figures.people:,} people"
    if not figures.unusable:
        return f"All {photos} could be used."
    reasons = Counter(str(skipped.reason).replace("_", " ") for skipped in figures.unusable)
    listed = ", ".join(f"{reason}: {count:,}" for reason, count in reasons.most_common())
    return f"Of {photos}, {len(figures.unusable):,} could not be used ({listed}); each is a miss."


def _agreement(found: Agreement) -> str:
    agreed = (
        f"A real gallery agreed with the scores on {found.agreed} of {found.decisions} decisions"
    )
    if found.widest_gap is None:
        return f"{agreed}."
    return f"{agreed}; the others lay within {found.widest_gap:.4f} of the threshold."
