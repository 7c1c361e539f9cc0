import os

import pytest
from hypothesis import settings

from tests.support.data import people
from tests.support.models import MODELS
from veilface import Gallery

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    """No test, and no process that a test starts, touches the user's folders or the real hub."""
    home = tmp_path_factory.mktemp("home")
    os.environ.update(
        {f"XDG_{kind}_HOME": str(home / kind) for kind in ("CONFIG", "DATA", "CACHE")}
    )
    os.environ.update(HOME=str(home), VEILFACE_MODELS=str(MODELS), HF_ENDPOINT="http://127.0.0.1:9")
    for name in ("VEILFACE_GALLERY", "VEILFACE_PASSPHRASE"):
        os.environ.pop(name, None)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "gallery"


@pytest.fixture
def vector_gallery(folder):
    with Gallery.create(folder, dimensions=128, threshold=0.5) as gallery:
        yield gallery


@pytest.fixture
def staff(folder):
    """Ada, who is allowed in the lab, and Bob, each from their first three photos."""
    with Gallery.create(folder) as gallery:
        gallery.enroll("Ada", people()[0][:3], allow=["lab"])
        gallery.enroll("Bob", people()[1][:3])
        yield gallery
