"""An evaluation's figures as rows of text, for the terminal and the report alike."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from veilface.evaluation.results import Evaluation, Figures, Verification
from veilface.evaluation.wording import enrolment, percent, with_interval

Named = Sequence[tuple[str, Figures]]


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


def named(evaluations: Sequence[Evaluation]) -> Named:
    """Each method's overall figures, followed by those of its groups."""
    return [
        (name, figures)
        for found in evaluations
        for name, figures in [
            (found.method, found.overall),
            *((f"{found.method}: {group}", figures) for group, figures in found.groups.items()),
        ]
    ]


def tables(subjects: Named) -> list[Table]:
    makers = (_decisions, _separation, _fixed_rates, _pairs, _searches, _rankings)
    return [table for make in makers if (table := make(subjects)).rows]


def _verifications(subjects: Named) -> Iterator[tuple[list[str], Verification]]:
    for name, figures in subjects:
        if figures.pairs:
            yield [name, "listed pairs"], figures.pairs.verification
        for found in figures.verification:
            yield [name, enrolment(found.enrolment_photos)], found


def _decisions(subjects: Named) -> Table:
    header = ["threshold", "false matches", "false non-matches", "with unusable photos"]
    rows = [
        [
            *start,
            f"{found.threshold:.3f}",
            *map(with_interval, (found.false_match, found.false_non_match, found.false_reject)),
        ]
        for start, found in _verifications(subjects)
    ]
    return Table("Verify, at the policy's threshold", ["method", "enrolled from", *header], rows)


def _separation(subjects: Named) -> Table:
    header = ["method", "enrolled from", "genuine trials", "impostor trials", "AUC", "EER"]
    rows = [
        [
            *start,
            *(f"{count:,}" for count in (found.genuine_trials, found.impostor_trials)),
            *map(with_interval, (found.auc, found.eer)),
        ]
        for start, found in _verifications(subjects)
    ]
    return Table("Verify, over all thresholds", header, rows)


def _fixed_rates(subjects: Named) -> Table:
    measured = list(_verifications(subjects))
    rates = sorted({rate for _, found in measured for rate in found.miss_at}, key=float)[:4][::-1]
    rows = [
        [*start, *(with_interval(found.miss_at[r]) if r in found.miss_at else "" for r in rates)]
        for start, found in measured
    ]
    header = ["method", "enrolled from", *(f"1 in {1 / float(rate):,.0f}" for rate in rates)]
    return Table("Misses at fixed false-match rates", header, rows if rates else [])


def _pairs(subjects: Named) -> Table:
    rows = [
        [name, with_interval(p.accuracy), str(p.unusable), " ".join(map(percent, p.by_fold))]
        for name, figures in subjects
        if (p := figures.pairs)
    ]
    return Table("Listed pairs", ["method", "accuracy", "unusable pairs", "by fold"], rows)


def _searches(subjects: Named) -> Table:
    header = ["method", "enrolled from", "people", "threshold", "strangers accepted", "misses"]
    rows = [
        [
            *(name, enrolment(found.enrolment_photos)),
            *(f"{found.gallery_size:,}", f"{found.threshold:.3f}"),
            *map(with_interval, (found.false_alarm, found.miss)),
        ]
        for name, figures in subjects
        for found in figures.searches
    ]
    return Table("Identify, at the policy's threshold", header, rows)


def _rankings(subjects: Named) -> Table:
    rows = [
        [name, f"{r.probes:,}", *map(with_interval, (r.rank1, r.precision, r.recall, r.f1))]
        for name, figures in subjects
        if (r := figures.ranking)
    ]
    header = ["method", "probes", "rank 1", "precision", "recall", "F1"]
    return Table("Ranking, with everybody enrolled", header, rows)
