"""From a folder of people to a models folder."""

import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from veilface.core.errors import InvalidInputError, ModelError
from veilface.core.folders import StrPath
from veilface.core.policy import FALSE_MATCH_RATE
from veilface.evaluation.calibration import check_rate
from veilface.evaluation.facesets import FaceSet
from veilface.evaluation.page import write_page
from veilface.experiments.edge_paper.training import checkpoints
from veilface.experiments.edge_paper.training.checkpoints import CHECKPOINT_FILE, Run
from veilface.experiments.edge_paper.training.curves import curves
from veilface.experiments.edge_paper.training.descent import Descent
from veilface.experiments.edge_paper.training.examples import (
    Found,
    digest,
    find_examples,
    halved,
    taught,
)
from veilface.experiments.edge_paper.training.exporting import export
from veilface.experiments.edge_paper.training.finishing import settle, whitened
from veilface.experiments.edge_paper.training.fitting import device, fit
from veilface.experiments.edge_paper.training.networks import BUILDERS, FEATURES
from veilface.experiments.edge_paper.training.objectives import Distillation, Softmax
from veilface.experiments.edge_paper.training.recipe import CURVES_FILE, Recipe, Trained
from veilface.experiments.edge_paper.watching import UNWATCHED, Watcher
from veilface.recognizers.cnn import CnnRecognizer
from veilface.storage.files import explained, private_folder
from veilface.vision.detection import Detector
from veilface.vision.faces import FaceFinder
from veilface.vision.geometry import TEMPLATE_SIDE
from veilface.vision.models.catalogue import load_detector, load_models

_BLENDS_PER_STEP, _MOST_BLENDS = 3, 200_000


def train(
    faces: FaceSet,
    out: Path,
    recipe: Recipe,
    *,
    resume: bool = False,
    false_match_rate: float = FALSE_MATCH_RATE,
    models: StrPath | None = None,
    watcher: Watcher = UNWATCHED,
) -> Trained:
    """`models` has the detector and the teacher. A resumed run ends as an unbroken one would."""
    check_rate(false_match_rate)
    run, state = Run(recipe, digest(faces)), None
    if resume:
        run, state = checkpoints.load(out, run)
    else:
        _check_unused(out)
    started = time.process_time() - run.seconds
    detector, teacher = load_detector(models)[1], _teacher(models) if recipe.distill else None
    private_folder(out)

    with watcher.stage("Finding faces") as progress:
        found = find_examples(faces, FaceFinder(Detector(detector)), recipe.seed, progress)
    for skipped in found.skipped:
        watcher.note(f"skipped {skipped.photo}: {skipped.message}")
    held_out = digest(found.held_out_photos)
    if run.held_out not in (None, held_out):  # They might have been trained on.
        raise InvalidInputError(f"the photos have changed since {out} was begun; name a new folder")
    run.held_out = held_out
    network = _fitted(run, state, found, teacher, out, started, watcher)
    pictures = np.array([halved(crop) for crop in found.training.crops])
    settle(network, pictures, recipe.seed)
    if teacher:
        network = whitened(
            network, pictures, found.training.people, teacher.dimensions, recipe.seed
        )
    with watcher.stage("Calibrating") as progress:
        calibration = export(
            network, recipe.title, out, found.held_out_photos, detector, false_match_rate, progress
        )
    trained = Trained(
        recipe=recipe,
        source=run.source,
        people=int(found.training.people.max()) + 1,
        photos=len(pictures),
        held_out_people=calibration.people,
        device=device().type,
        seconds=time.process_time() - started,
        policy=calibration.after,
        false_reject=calibration.false_reject,
        history=run.history,
    )
    write_page(out / CURVES_FILE, f"Training: {recipe.title}", curves([trained]))
    trained.save(out)
    return trained


def _check_unused(out: Path) -> None:
    with explained(f"use {out} as a folder"):
        if out.exists() and any(out.iterdir()):
            raise InvalidInputError(
                f"{out} is not empty; name a new folder, or go on with a training by --resume"
            )


def _teacher(models: StrPath | None) -> CnnRecognizer:
    teacher = CnnRecognizer(load_models(models))
    if teacher.dimensions > FEATURES or teacher.manifest.size != TEMPLATE_SIDE:
        raise InvalidInputError(
            f"a teacher takes crops of {TEMPLATE_SIDE} pixels and gives up to {FEATURES} values, "
            f"and {teacher.manifest.name} does not; point --models at the default models"
        )
    return teacher


def _fitted(
    run: Run,
    state: dict[str, Tensor] | None,
    found: Found,
    teacher: CnnRecognizer | None,
    out: Path,
    started: float,
    watcher: Watcher,
) -> nn.Module:
    """The network after its last step, on the processor."""
    recipe, crops = run.recipe, found.training.crops
    torch.manual_seed(recipe.seed)
    network = BUILDERS[recipe.network]()
    objective: nn.Module
    if teacher is None:
        pictures = np.array([halved(crop) for crop in crops])
        objective = Softmax(found.training.people)
    else:
        blends = min(_BLENDS_PER_STEP * recipe.steps, _MOST_BLENDS)
        if run.step == recipe.steps:  # Only the export is left, so spare the teacher.
            crops, blends = crops[:1], 0
        with watcher.stage("Asking the teacher") as progress:
            pictures, vectors = taught(crops, blends, teacher, recipe.seed, progress)
        objective = Distillation(vectors)
    descent = Descent(network, objective).to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    if state is not None:
        try:
            descent.load_state_dict(state)
        except RuntimeError:
            raise ModelError(f"{out / CHECKPOINT_FILE} does not fit these photos") from None
    with watcher.stage("Training") as progress:
        for point in fit(descent, pictures, len(crops), found.held_out, run, progress):
            run.history.append(point)
            run.seconds = time.process_time() - started
            checkpoints.save(out, run, descent.state_dict())
            watcher.note(point.line(recipe.steps))
    return network.cpu()
