"""The reproduction as tables, and as a page with plots and pictures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple

import numpy as np

from veilface.core.folders import StrPath
from veilface.evaluation import page
from veilface.evaluation.tables import Table
from veilface.experiments.arbbpnn.pictures import tiles
from veilface.experiments.arbbpnn.reproduction import Figures, Reproduced
from veilface.experiments.arbbpnn.stages import denoising_steps, shape_and_texture
from veilface.recognizers.arbbpnn.profiles import PAPER_LEVELS

READING = (
    "The paper's rule is Box's M and Hotelling's T2 at each significance level. In every other "
    "row a level is the share of strangers who pass, calibrated on the other half of the people. "
    "A picture is never matched with itself. Figures are per cent; a dash under P@ or precision "
    "means that nothing was retrieved."
)


def tables(results: Sequence[Reproduced]) -> list[Table]:
    return [*(table for result in results for table in _tables_of(result)), _times(results)]


def write_report(path: StrPath, results: Sequence[Reproduced]) -> None:
    """The page shows one face of the first set."""
    parts = [page.paragraph(READING)]
    for result in results:
        parts.append(page.heading(result.figures.title))
        parts += [page.table(*table) for table in _tables_of(result)]
        parts += _plots(result.figures)
    parts += [page.heading("Stages"), page.table(*_times(results))]
    parts += [page.heading("Denoising", 3), tiles(denoising_steps(results[0].sample))]
    parts += [page.heading("Shape and texture", 3), tiles(shape_and_texture(results[0].sample))]
    page.write_page(path, "The autoregressive paper, reproduced", parts)


def _tables_of(result: Reproduced) -> Iterator[Table]:
    yield _retrieval(result)
    yield _recognition(result.figures)
    if result.figures.poses:
        yield _poses(result.figures)


def _retrieval(result: Reproduced) -> Table:
    source, found, _ = result
    claimed = np.array([*source.claimed, *source.claimed_means]) / 100
    label = f"as published ({source.claimed_on})" if source.claimed_on else "as published"
    rows = [[label, *_per_cent(claimed), ""]]
    for name, levels in found.retrieval.items():
        means = [_mean(column) for column in list(zip(*map(astuple, levels), strict=True))[1:]]
        rows.append([name, *_per_cent([*(at.p_at_alpha for at in levels), *means, levels[0].f1])])
    title = (
        f"{found.title}: {found.keys:,} keys among {found.pictures:,} pictures "
        f"of {found.people:,} people; means are over the levels"
    )
    header = ["method", *(f"P@{100 * level:g}" for level in PAPER_LEVELS)]
    return Table(title, [*header, "precision", "recall", "F1", "F1@1"], rows)


def _recognition(found: Figures) -> Table:
    rows = []
    for name, rank1 in found.rank1.items():
        verified = [found.verification[name].get(size) for size in (1, 5)]
        rates = _per_cent([rank1, *(each.eer if each else None for each in verified)])
        shipped = [
            f"{each.false_matches} of {each.impostor_trials:,}; {_per_cent([each.misses])[0]}"
            if each and each.misses is not None
            else "-"
            for each in verified
        ]
        rows.append([name, str(found.unusable[name]), *rates, *shipped])
    across = ", across sittings" if found.poses else ""
    title = f"{found.title}: leave-one-out rank-1, and verifying from 1 or 5 photos{across}"
    header = ["method", "unusable", "rank-1", "EER, 1", "EER, 5"]
    return Table(title, [*header, *(f"false matches; misses, {size}" for size in (1, 5))], rows)


def _poses(found: Figures) -> Table:
    pans = next(iter(found.poses.values())).by_pan
    rows = [
        [name, *_per_cent([posed.moderate, posed.every, *posed.by_pan.values()])]
        for name, posed in found.poses.items()
    ]
    title = f"{found.title}: rank-1 against the other sitting; by pan, against its frontal pictures"
    return Table(title, ["method", "moderate poses", "all", *(f"{pan:+}°" for pan in pans)], rows)


def _times(results: Sequence[Reproduced]) -> Table:
    figures = [result.figures for result in results]
    rows = [
        [stage, *(f"{1000 * found.seconds[stage]:.1f}" for found in figures)]
        for stage in figures[0].seconds
    ]
    header = ["stage", *(found.title for found in figures)]
    return Table("The paper profile: milliseconds of processor time for one face", header, rows)


def _plots(found: Figures) -> Iterator[page.Html]:
    from veilface.evaluation.plots import Axis, line_plot

    lines = {
        name: [(at.recall, at.precision or 0) for at in found.retrieval[name]]
        for name in found.rank1
    }
    plot = line_plot(lines, Axis("recall"), Axis("precision"))
    yield page.figure(plot, "Precision against recall, from level 1% to 25%.")
    for axis in ("pan", "tilt") if found.poses else ():
        rates = {name: [*getattr(p, f"by_{axis}").items()] for name, p in found.poses.items()}
        plot = line_plot(rates, Axis(f"{axis}, in degrees", rate=False), Axis("rank-1"))
        yield page.figure(plot, f"By {axis}, against the other sitting's frontal pictures.")


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None


def _per_cent(rates: Iterable[float | None]) -> list[str]:
    return ["-" if rate is None or np.isnan(rate) else f"{100 * rate:.1f}" for rate in rates]
