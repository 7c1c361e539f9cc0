"""The edge paper's experiments, on networks that are trained for the purpose."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from veilface.core.face import Face, Floats
from veilface.core.folders import StrPath
from veilface.evaluation.facesets import FaceSet, Pairs
from veilface.evaluation.features import Described, describe
from veilface.evaluation.intervals import Estimate
from veilface.evaluation.results import Points
from veilface.evaluation.verification import listed_pairs, score_pairs
from veilface.experiments.edge_paper.costs import Cost, costs, embedding_seconds
from veilface.experiments.edge_paper.sets import Sets, read_sets, share_of
from veilface.experiments.edge_paper.training.examples import digest
from veilface.experiments.edge_paper.training.recipe import NETWORKS, RECORD_FILE, Recipe, Trained
from veilface.experiments.edge_paper.twin import Twinned, check_twin
from veilface.experiments.edge_paper.watching import UNWATCHED, Watcher
from veilface.recognizers.cnn import CnnRecognizer
from veilface.vision.faces import FaceFinder
from veilface.vision.models.catalogue import load_models
from veilface.vision.reading import Photo

THRESHOLDS = np.arange(20, 81) / 100  # The paper's sweep, over (1 + cosine) / 2.
_SHORTER = 15  # All runs but the distilled CNN's take this many times fewer steps.
_PARTS = (9, 3, 1)  # The learning curve trains on one in so many people.
_TIMED = 40  # Photos.


@dataclass(frozen=True, slots=True)
class Scored:
    title: str
    trained: Trained | None  # None for the default model.
    accuracy: Estimate  # Each fold at the threshold that is best on the others.
    auc: Estimate
    sweep: list[tuple[float, float]]  # A threshold, and the accuracy there.
    roc: Points
    seconds: float  # To embed a face.


@dataclass(frozen=True, slots=True)
class Reproduced:
    pairs: int
    unusable_pairs: int
    networks: list[Scored]  # The paper's three, the distilled CNN, and the default model.
    learning_curve: list[Scored]
    twin: Twinned
    enrolled: int
    costs: dict[str, Cost]
    image_bytes: float  # Of one of LFW's files, on average.


class _Run(NamedTuple):
    recipe: Recipe
    part: int = 1

    @property
    def folder(self) -> str:
        return f"{self.recipe.title.lower().replace(', ', '-')}-{self.recipe.steps}-of-{self.part}"


class _Remembering(FaceFinder):
    """Finds each photo's face once, for all the networks."""

    def __init__(self, finder: FaceFinder) -> None:
        self._finder = finder
        self._faces: dict[str, Face] = {}

    def find(self, photo: Photo, *, central: bool = False) -> Face:
        if str(photo) not in self._faces:
            self._faces[str(photo)] = self._finder.find(photo, central=central)
        return self._faces[str(photo)]


def reproduce(
    data: Path,
    keep: Path,
    steps: int,
    enrolled: int,
    models: StrPath | None = None,
    watcher: Watcher = UNWATCHED,
) -> Reproduced:
    """The networks are trained into `keep`. What is there already is resumed, or used as it is."""
    sets, default = read_sets(data), load_models(models)
    finder = _Remembering(CnnRecognizer(default).finder)

    def described(recognizer: CnnRecognizer) -> Described:
        recognizer.finder = finder
        with watcher.stage(f"Scoring {recognizer.manifest.name}") as progress:
            return describe(sets.lfw, recognizer, progress)

    def scored(runs: list[_Run]) -> Iterator[Scored]:
        for run in runs:
            trained = _trained(sets.training, keep / run.folder, run, models, watcher)
            recognizer = CnnRecognizer(load_models(keep / run.folder, detector=default.detector))
            yield _scored(described(recognizer), sets, trained)

    baseline, short = described(CnnRecognizer(default)), max(1, steps // _SHORTER)
    runs = [*(_Run(Recipe(short, name)) for name in NETWORKS), _Run(Recipe(steps, distill=True))]
    networks = [*scored(runs), _scored(baseline, sets, None)]
    curve = list(scored([_Run(Recipe(short, distill=True), part) for part in _PARTS]))

    with watcher.stage("Comparing secure-knn with its twin") as progress:
        twin = check_twin(*_vectors(baseline, sets.every_pair), default.manifest.verify, progress)
    photos = [sets.lfw.photos[photo] for photo in np.flatnonzero(baseline.usable)[:_TIMED]]
    return Reproduced(
        pairs=len(sets.scored.first),
        unusable_pairs=len(sets.scored.first) - len(_vectors(baseline, sets.scored)[0]),
        networks=networks,
        learning_curve=curve,
        twin=twin,
        enrolled=enrolled,
        costs=costs(photos, enrolled, models),
        image_bytes=float(np.mean([p.stat().st_size for p in sets.lfw.photos if p.exists()])),
    )


def _trained(
    everyone: FaceSet, folder: Path, run: _Run, models: StrPath | None, watcher: Watcher
) -> Trained:
    faces = share_of(everyone, 1 / run.part)
    if (folder / RECORD_FILE).exists():
        trained = Trained.load(folder)
        if (trained.recipe, trained.source) == (run.recipe, digest(faces)):
            return trained
    from veilface.experiments.edge_paper.training.checkpoints import CHECKPOINT_FILE
    from veilface.experiments.edge_paper.training.trainer import train

    resume, quiet = (folder / CHECKPOINT_FILE).exists(), Watcher(watcher.stage)
    watcher.note(f"{'resuming' if resume else 'training'} {run.folder}")
    return train(faces, folder, run.recipe, resume=resume, models=models, watcher=quiet)


def _scored(described: Described, sets: Sets, trained: Trained | None) -> Scored:
    recognizer, people, pairs = described.recognizer, sets.lfw.people, sets.scored
    assert isinstance(recognizer, CnnRecognizer)
    scores = score_pairs(described, pairs)
    listed = listed_pairs(described, pairs, scores, recognizer.policy.verify)
    right = ((1 + scores) / 2 >= THRESHOLDS[:, None]) == (
        people[pairs.first] == people[pairs.second]
    )
    return Scored(
        title=recognizer.manifest.name,
        trained=trained,
        accuracy=listed.accuracy,
        auc=listed.verification.auc,
        sweep=list(zip(THRESHOLDS.tolist(), right.mean(axis=1).tolist(), strict=True)),
        roc=listed.verification.curve,
        seconds=embedding_seconds(recognizer),
    )


def _vectors(described: Described, pairs: Pairs) -> tuple[Floats, Floats]:
    """The templates and the probes of the pairs whose photos are usable."""
    usable = described.usable[pairs.first] & described.usable[pairs.second]
    return described.as_enrolled[pairs.first[usable]], described.as_probe[pairs.second[usable]]
