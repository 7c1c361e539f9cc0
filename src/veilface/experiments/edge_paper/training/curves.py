"""Loss and accuracy over the steps, for one training or several."""

from collections.abc import Iterator, Sequence

from veilface.evaluation import page
from veilface.evaluation.plots import Axis, line_plot
from veilface.experiments.edge_paper.training.recipe import BATCH, Trained

_CURVES = (
    ("loss", Axis("loss", rate=False), "The loss on the training faces."),
    (
        "accuracy",
        Axis("training accuracy"),
        f"Faces given to the right person; when distilled, to the right one of {BATCH} vectors.",
    ),
    (
        "held_out",
        Axis("held-out accuracy"),
        "Pairs of people who were not trained on, judged at the best threshold.",
    ),
)


def curves(trainings: Sequence[Trained]) -> Iterator[page.Html]:
    for field, axis, caption in _CURVES:
        lines = {
            trained.recipe.title: points
            for trained in trainings
            if (
                points := [
                    (p.step, y) for p in trained.history if (y := getattr(p, field)) is not None
                ]
            )
        }
        if lines:
            yield page.figure(
                line_plot(lines, Axis(f"steps of {BATCH} faces", rate=False), axis), caption
            )
