import random
import subprocess

import pytest

from tests.support.turns import Clock, portraits
from veilface import Gallery
from veilface.service.signin import SignIn
from veilface.vision.liveness import plan


@pytest.fixture
def heads(folder):
    """Ada, who is allowed in the lab, and Bob: Pointing'04's people 1 and 2."""
    with Gallery.create(folder) as gallery:
        gallery.enroll("Ada", portraits(1), allow=["lab"])
        gallery.enroll("Bob", portraits(2))
        yield gallery


@pytest.fixture
def clock(monkeypatch):
    """With it, the challenges are seeded too."""
    chance = random.Random(0)
    monkeypatch.setattr("veilface.service.signin.plan", lambda _, **ends: plan(chance, **ends))
    return Clock()


@pytest.fixture
def signin(heads, clock):
    with SignIn(heads, clock=clock) as opened:
        yield opened


@pytest.fixture
def certificate(tmp_path):
    """Self-signed, for 127.0.0.1; and its key."""
    files = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), "-out", files[0], "-keyout", files[1]]
    subprocess.run(command, check=True, capture_output=True)
    return files
