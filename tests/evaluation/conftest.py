import shutil

import pytest

from tests.support.data import people


@pytest.fixture
def site(tmp_path):
    """Four real people with four photos each, named as in LFW."""
    for name, photos in zip(("Ada", "Bob", "Cy", "Di"), people(), strict=False):
        (tmp_path / "faces" / name).mkdir(parents=True)
        for number, photo in enumerate(photos[:4], 1):
            shutil.copy(photo, tmp_path / "faces" / name / f"{name}_{number:04}.pgm")
    return tmp_path / "faces"
