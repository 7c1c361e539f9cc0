"""One HTML page for one or more evaluations: the verdict, the plots, then the worst errors."""

from collections.abc import Iterator, Sequence

from veilface.core.errors import InvalidInputError
from veilface.core.folders import StrPath
from veilface.evaluation import page
from veilface.evaluation.page import Html
from veilface.evaluation.plots import Axis, line_plot
from veilface.evaluation.results import Evaluation, Points
from veilface.evaluation.tables import Named, named, tables
from veilface.evaluation.wording import enrolment, verdict

MAX_LISTED = 200  # Unusable files. The JSON has them all.
_FALSE_MATCHES, _MISSES = Axis("false matches", "log"), Axis("misses", "log")


def write_report(path: StrPath, evaluations: Sequence[Evaluation]) -> None:
    page.write_page(path, "Face recognition on these photos", sections(evaluations))


def sections(evaluations: Sequence[Evaluation]) -> Iterator[Html]:
    """The report's body, for pages that add to it."""
    if not 0 < len({found.method for found in evaluations}) == len(evaluations):
        raise InvalidInputError("a report takes one or more evaluations, each with its own label")
    yield page.heading("Verdict")
    for found in evaluations:
        yield page.heading(f"{found.method} ({found.model})", 3)
        yield page.bullets(verdict(found))

    yield page.heading("Plots")
    yield from _plots([(found.method, found.overall) for found in evaluations])
    for found in evaluations:
        groups = {name: own.main.curve for name, own in found.groups.items() if own.main}
        if groups:
            caption = f"DET of {found.method}, within each group."
            yield page.figure(line_plot(groups, _FALSE_MATCHES, _MISSES), caption)

    yield page.heading("Figures")
    yield page.paragraph("In brackets are 95% intervals, from resampling people.")
    yield from (page.table(*table) for table in tables(named(evaluations)))
    for found in evaluations:
        yield from _errors(found)


def _plots(subjects: Named) -> Iterator[Html]:
    curves: dict[str, Points] = {}
    by_size: dict[str, Points] = {}
    searches: dict[str, Points] = {}
    for name, figures in subjects:
        if figures.pairs:
            curves[f"{name}, listed pairs"] = figures.pairs.verification.curve
        for found in figures.verification:
            curves[f"{name}, {enrolment(found.enrolment_photos)}"] = found.curve
        for search in figures.searches:
            label = f"{name}, {enrolment(search.enrolment_photos)}"
            by_size.setdefault(label, []).append((search.gallery_size, search.miss.value))
            if search.enrolment_photos == figures.searches[0].enrolment_photos:
                searches[f"{label}, {search.gallery_size:,} people"] = search.curve
    roc = {label: [(x, 1 - y) for x, y in curve] for label, curve in curves.items()}
    cmc = {name: list(enumerate(f.ranking.cmc, 1)) for name, f in subjects if f.ranking}

    for lines, x, y, caption in (
        (roc, _FALSE_MATCHES, Axis("right person accepted"), "ROC of verify. Higher is better."),
        (
            curves,
            _FALSE_MATCHES,
            _MISSES,
            "DET of verify. Lower is better. A line ends where no misses are left.",
        ),
        (
            searches,
            Axis("strangers accepted", "log"),
            Axis("misses"),
            "Identify, over all thresholds, by the number of people enrolled.",
        ),
        (
            by_size,
            Axis("people enrolled", "log", rate=False),
            Axis("misses"),
            "Identify, at the policy's threshold, which rises with the gallery's size.",
        ),
        (
            cmc,
            Axis("rank", rate=False),
            Axis("right person found"),
            "CMC: how often the right person is among the best matches.",
        ),
    ):
        if lines:
            yield page.figure(line_plot(lines, x, y), caption)


def _errors(found: Evaluation) -> Iterator[Html]:
    figures = found.overall
    yield page.heading(f"Worst errors of {found.method}")
    for measured in figures.verification[:1] or filter(None, [figures.main]):
        for title, comparisons, genuine in (
            ("Different people who look most alike", measured.worst_impostors, False),
            ("Photos of one person that look least alike", measured.worst_genuine, True),
        ):
            rows = [
                (
                    c.enrolled,
                    c.probe,
                    f"{c.score:.3f}",
                    _outcome(c.score >= measured.threshold, genuine),
                )
                for c in comparisons
            ]
            yield page.table(title, ["enrolled", "tried", "score", "verify"], rows)
    if figures.ranking and (confusions := figures.ranking.confusions):
        header = ["person", "taken for", "photos"]
        yield page.table(
            "Confusions", header, [(c.person, c.taken_for, c.photos) for c in confusions]
        )
    if unusable := [*figures.unusable, *found.skipped]:
        listed = [(skipped.photo, skipped.message) for skipped in unusable[:MAX_LISTED]]
        title = f"Files that could not be used ({len(listed):,} of {len(unusable):,})"
        yield page.table(title, ["file", "why"], listed)


def _outcome(accepted: bool, genuine: bool) -> str:
    return "wrongly " * (accepted != genuine) + ("accepts" if accepted else "refuses")
