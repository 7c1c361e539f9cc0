"""A training's state on the disk: plain arrays and JSON, so that loading runs no code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np
import torch
from torch import Tensor

from veilface.core.errors import InvalidInputError, ModelError
from veilface.experiments.edge_paper.training.recipe import Point, Recipe
from veilface.storage.files import whole_file

CHECKPOINT_FILE = "checkpoint.npz"


@dataclass(slots=True)
class Run:
    recipe: Recipe
    source: str  # A digest of all the photos' names.
    held_out: str | None = None  # Likewise, once it is known which are held out.
    seconds: float = 0
    history: list[Point] = field(default_factory=list)

    @property
    def step(self) -> int:
        return self.history[-1].step if self.history else 0


def save(folder: Path, run: Run, tensors: Mapping[str, Tensor]) -> None:
    arrays = {name: tensor.numpy(force=True) for name, tensor in tensors.items()}
    with whole_file(folder / CHECKPOINT_FILE) as file:
        np.savez(file, allow_pickle=False, run=np.array(msgspec.json.encode(run)), **arrays)


def load(folder: Path, wanted: Run) -> tuple[Run, dict[str, Tensor]]:
    """The checkpoint, if it is of the same photos and recipe."""
    path = folder / CHECKPOINT_FILE
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            run = msgspec.json.decode(arrays["run"].item(), type=Run)
            tensors = {name: torch.from_numpy(arrays[name]) for name in arrays if name != "run"}
    except FileNotFoundError:
        raise InvalidInputError(f"there is no checkpoint in {folder} to resume from") from None
    except (OSError, ValueError, TypeError, KeyError, BadZipFile, msgspec.DecodeError) as error:
        raise ModelError(f"cannot read {path}: {error}; train into a new folder") from None
    if run.source != wanted.source:
        raise InvalidInputError(f"{path} is of other photos; give the same, or a new folder")
    if (was := run.recipe) != wanted.recipe:
        raise InvalidInputError(
            f"{path} was trained with --network {was.network} --steps {was.steps} "
            f"--seed {was.seed}{' --distill' if was.distill else ''}; give the same options"
        )
    return run, tensors
