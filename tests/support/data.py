"""Real faces for tests: ORL from the demo extra always, and the larger public sets if present."""

import os
import shutil
from functools import cache
from pathlib import Path

import pytest

from veilface.bulk.samples import list_samples

ROOT = Path(__file__).parents[2]
FACE_SETS = Path(os.environ.get("VEILFACE_FACE_SETS", ROOT.parent / "shared" / "data"))


def needs(name):
    reason = f"no {name} in VEILFACE_FACE_SETS"
    return pytest.mark.skipif(not (FACE_SETS / name).is_dir(), reason=reason)


@cache
def people():
    """Ten photos of each of thirteen people."""
    return [listed.photos for listed in list_samples().people.values() if len(listed.photos) == 10]


def put(folder, photos):
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        shutil.copy(photo, folder / f"{photo.parent.name}-{photo.stem}.JPG")
