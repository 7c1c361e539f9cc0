"""The reproduction beside the paper's figures, as tables and as a page with plots."""

from collections.abc import Sequence
from dataclasses import astuple

from veilface.core.folders import StrPath
from veilface.evaluation import page
from veilface.evaluation.plots import Axis, line_plot
from veilface.evaluation.tables import Table
from veilface.experiments.edge_paper.costs import COMMON, PLAIN, WHOLE
from veilface.experiments.edge_paper.reproduction import Reproduced, Scored
from veilface.experiments.edge_paper.training.curves import curves
from veilface.experiments.edge_paper.training.recipe import Trained
from veilface.experiments.edge_paper.twin import CHOICES, N, T

# As published, by network. The paper trained on 2,800 people of CASIA-WebFace.
PAPER_AUC = {"ann": "0.8826", "dnn": "0.9278", "cnn": "0.9359"}
PAPER_BEST = {"cnn": "92.46% at 0.51"}
PAPER_SETTLES = {"ann": "later", "dnn": "later", "cnn": "50,000"}
PAPER_KB = {"images": "85,505", PLAIN: "7,031"}
_STORED = 10_000  # The paper's count for storage.
_SETTLED = 0.01
_EFFORT = ("people", "photos", "steps", "processor minutes")

READING = (
    "No network was trained on anybody in the pairs that it is scored on. Accuracy judges each "
    "fold at the threshold that is best on the others; the best of the sweep, which is the "
    "paper's measure, picks its threshold on the same pairs. A pair with an unusable photo is "
    "refused. Ranges are 95% intervals."
)


def tables(found: Reproduced) -> list[Table]:
    return [make(found) for make in (_accuracy, _convergence, _sizes, _twin, _times, _storage)]


def write_report(path: StrPath, found: Reproduced) -> None:
    accuracy, convergence, sizes, *protection = (page.table(*table) for table in tables(found))
    sweeps = {network.title: network.sweep for network in found.networks}
    rocs = {n.title: [(rate, 1 - missed) for rate, missed in n.roc] for n in found.networks}
    trainings = [network.trained for network in found.networks if network.trained]
    by_size = [(s.trained.photos, s.accuracy.value) for s in found.learning_curve if s.trained]
    parts = [
        page.paragraph(READING),
        page.heading("Verification"),
        accuracy,
        page.figure(
            line_plot(sweeps, Axis("threshold on (1 + cosine) / 2"), Axis("accuracy")),
            "Accuracy against threshold: the paper's figure 8.",
        ),
        page.figure(
            line_plot(rocs, Axis("false matches"), Axis("true matches")),
            "ROC: the paper's figures 9 and 11a.",
        ),
        page.heading("Training"),
        convergence,
        *curves([trained for trained in trainings if not trained.recipe.distill]),
        *curves([trained for trained in trainings if trained.recipe.distill]),
        sizes,
        page.figure(
            line_plot(
                {"CNN, distilled": by_size},
                Axis("training photos", "log", rate=False),
                Axis("accuracy"),
            ),
            "The learning curve, at an equal number of steps.",
        ),
        page.heading("Protection"),
        *protection,
    ]
    page.write_page(path, "The edge paper, reproduced", parts)


def _accuracy(found: Reproduced) -> Table:
    rows = []
    for scored in found.networks:
        threshold, best = max(scored.sweep, key=lambda point: point[1])
        kind = scored.trained.recipe.network if scored.trained else ""
        accuracy, auc = _measures(scored)
        accuracies = [accuracy, f"{best:.2%} at {threshold:.2f}", PAPER_BEST.get(kind, "-")]
        areas = [auc, PAPER_AUC.get(kind, "-")]
        rows.append([scored.title, *accuracies, *areas, f"{1000 * scored.seconds:.2f}"])
    title = f"{found.pairs:,} pairs of LFW, {found.unusable_pairs} with an unusable photo"
    header = ["network", "accuracy", "best of the sweep", "paper", "AUC", "paper", "ms a face"]
    return Table(title, header, rows)


def _convergence(found: Reproduced) -> Table:
    rows = [
        [t.recipe.title, *_effort(t), _settles(t), PAPER_SETTLES[t.recipe.network]]
        for scored in found.networks
        if (t := scored.trained)
    ]
    title = "Convergence: the step at which held-out accuracy comes within a point of its best"
    return Table(title, ["network", *_EFFORT, "settles at", "paper"], rows)


def _sizes(found: Reproduced) -> Table:
    rows = [[*_effort(s.trained), *_measures(s)] for s in found.learning_curve if s.trained]
    title = "The distilled CNN against the size of its data"
    return Table(title, [*_EFFORT, "accuracy", "AUC"], rows)


def _twin(found: Reproduced) -> Table:
    what = (
        "usable pairs, of all folds",
        "accepted by a secure-knn gallery",
        "decided as by the plaintext twin",
        f"scored as by the twin, by all {len(CHOICES)} choices of {T} nodes from {N}",
        "decided as by the cosine of unrounded vectors",
    )
    rows = [[label, f"{count:,}"] for label, count in zip(what, astuple(found.twin), strict=True)]
    title = "secure-knn against plaintext; the paper: basically consistent"
    return Table(title, ["which", "pairs"], rows)


def _times(found: Reproduced) -> Table:
    plain = found.costs[PLAIN].seconds
    columns = [{s: plain[s] for s in COMMON} | cost.seconds for cost in found.costs.values()]
    rows = [
        [stage, *(f"{1000 * taken[stage]:.2f}" if stage in taken else "-" for taken in columns)]
        for stage in columns[-1]
    ]
    rows.append(
        ["against plaintext", *(f"{taken[WHOLE] / plain[WHOLE]:.2f}x" for taken in columns)]
    )
    title = f"Milliseconds with {found.enrolled:,} enrolled; the paper: basically equal"
    return Table(title, ["stage", *found.costs], rows)


def _storage(found: Reproduced) -> Table:
    sizes = {"images": found.image_bytes} | {m: c.template_bytes for m, c in found.costs.items()}
    rows = [
        [
            what,
            f"{_STORED * size / 1024:,.0f}",
            f"{size / found.image_bytes:.1%}",
            PAPER_KB.get(what, "-"),
        ]
        for what, size in sizes.items()
    ]
    title = f"{_STORED:,} faces as LFW's JPEG files, as vectors, and on each node"
    return Table(title, ["as", "kB", "of the images", "paper, kB"], rows)


def _effort(trained: Trained) -> Sequence[str]:
    counts = (trained.people, trained.photos, trained.recipe.steps)
    return [*(f"{count:,}" for count in counts), f"{trained.seconds / 60:.1f}"]


def _measures(scored: Scored) -> tuple[str, str]:
    accuracy, auc = scored.accuracy, scored.auc
    return (
        f"{accuracy.value:.2%} ({100 * accuracy.low:.1f} to {100 * accuracy.high:.1f})",
        f"{auc.value:.4f} ({auc.low:.3f} to {auc.high:.3f})",
    )


def _settles(trained: Trained) -> str:
    reached = {p.step: p.held_out for p in trained.history if p.held_out is not None}
    near = (step for step, value in reached.items() if value >= max(reached.values()) - _SETTLED)
    return next((f"{step:,}" for step in near), "-")
