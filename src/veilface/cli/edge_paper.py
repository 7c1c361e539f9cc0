"""`train`, and the edge paper's `reproduce` and `attack`."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from veilface.cli import papers
from veilface.cli.evaluating import Faces
from veilface.cli.options import AsJson, Models, Page
from veilface.cli.output import counted, emit, emit_all, notice, progress_bar, say, titled_tables
from veilface.core.errors import UnavailableError
from veilface.core.policy import FALSE_MATCH_RATE

commands = typer.Typer()


@commands.command(rich_help_panel="Papers")
def train(
    source: Faces,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="A new folder for the model.")],
    distill: Annotated[
        bool, typer.Option("--distill", help="Learn from the default embedder, not by softmax.")
    ] = False,
    network: Annotated[str, typer.Option(help="cnn, or the baselines ann and dnn.")] = "cnn",
    steps: Annotated[
        int | None, typer.Option(min=1, help="Batches of 64 faces. Default: two for each photo.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes all that is random.")] = 0,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from MODEL's checkpoint.")
    ] = False,
    false_match_rate: Annotated[
        float, typer.Option(metavar="R", help="The share of impostors that verify may accept.")
    ] = FALSE_MATCH_RATE,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Train the edge paper's CNN on your photos, for `init --models MODEL`."""
    _need_torch()
    from veilface.evaluation import FaceSet
    from veilface.evaluation.wording import TOLERABLE_MISSES, percent
    from veilface.experiments.edge_paper.training import trainer
    from veilface.experiments.edge_paper.training.recipe import CURVES_FILE, Recipe, steps_for
    from veilface.experiments.edge_paper.watching import Watcher

    faces = FaceSet.read(source)
    trained = trainer.train(
        faces,
        out,
        Recipe(steps or steps_for(len(faces.photos)), network, distill, seed),
        resume=resume,
        false_match_rate=false_match_rate,
        models=models,
        watcher=Watcher(progress_bar, notice),
    )
    if as_json:
        emit(trained)
        return
    say(f"Trained on {counted(trained.photos, 'photo')} of {trained.people:,} people.")
    say(
        f"{trained.held_out_people:,} other people set verify to {trained.policy.verify:.3f} "
        f"and identify to {trained.policy.identify:.3f}."
    )
    if trained.false_reject is not None:
        say(f"There, verify turns away {percent(trained.false_reject)} of their right tries.")
        if trained.false_reject > TOLERABLE_MISSES:
            say("That is too many for a door: train on more people, or use the default.", "yellow")
    say("Other people and cameras can match far more often: run `veilface calibrate` on site.")
    say(f"The curves are in {out / CURVES_FILE}. Use it with `veilface init --models {out}`.")


@papers.reproduce.command("edge")
def reproduce(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A folder with lfw/, and cfp-crops/ if you have it.",
            exists=True,
            file_okay=False,
        ),
    ],
    steps: Annotated[
        int, typer.Option(min=1, help="For the distilled CNN. Six other runs are far shorter.")
    ] = 9000,
    keep: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the trained networks here, and use them again."),
    ] = None,
    enrolled: Annotated[
        int, typer.Option(min=1, help="Templates in the timed galleries.")
    ] = 10_000,
    models: Models = None,
    page: Page = None,
    as_json: AsJson = False,
) -> None:
    """The edge paper's figures, beside ours. It trains seven networks, which takes a while."""
    _need_torch()
    from veilface.experiments.edge_paper import report, reproduction
    from veilface.experiments.edge_paper.watching import Watcher

    with TemporaryDirectory() as scratch:
        found = reproduction.reproduce(
            data, keep or Path(scratch), steps, enrolled, models, Watcher(progress_bar, notice)
        )
    if as_json:
        emit(found)
    else:
        say(report.READING)
        titled_tables(report.tables(found))
    if page:
        report.write_report(page, found)
        notice(f"wrote {page}")


@papers.attack.command("secure-knn")
def attack(
    victims: Annotated[int, typer.Option(min=1, max=100_000, help="Templates to recover.")] = 200,
    as_json: AsJson = False,
) -> None:
    """Break a secure-knn gallery that is made for the purpose, and try the same on the default."""
    from veilface.experiments.edge_paper import attack as attacks

    breaks = list(attacks.attack(victims))
    if as_json:
        emit_all(breaks)
    else:
        titled_tables([attacks.table(breaks)])


def _need_torch() -> None:
    if find_spec("torch") is None:
        raise UnavailableError(
            "training needs PyTorch; in veilface's source folder, run `pip install '.[train]'`"
        )
