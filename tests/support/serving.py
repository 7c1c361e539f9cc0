"""The service, in this process or as the real command."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2
from fastapi.testclient import TestClient

from tests.support.command import COMMAND
from tests.support.data import people
from veilface.service.web.app import create_app
from veilface.service.web.service import Setup
from veilface.service.web.store.keys import Role


def photo(person, number):
    return Path(people()[person][number]).read_bytes()


def files(person, numbers=range(3)):
    return [("photo", (f"{number}.pgm", photo(person, number))) for number in numbers]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def secret_of(link):
    return link.partition("#")[2].rpartition("=")[2]


def new_key(api, role, name=None, **options):
    """The headers of a new key."""
    made = api.post("/v1/keys", json={"name": name or role, "role": role, **options})
    return bearer(made.raise_for_status().json()["secret"])


@contextmanager
def in_process(folder, **setup):
    """An admin's client."""
    app = create_app(Setup(folder, **setup))
    service = app.state.service
    secret = service.keys.add(service.gallery, "root", Role.ADMIN).secret
    with TestClient(app, headers=bearer(secret)) as api:
        api.service = service
        yield api


@contextmanager
def running(command, **options):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def served(folder, *arguments, **options):
    """The process, with `url` and `admin_link`. It listens already, so a request just waits."""
    command = [*COMMAND, "serve", "--gallery", folder, "--port", "0", "--json", *arguments]
    with running(command, **options) as process:
        vars(process).update(json.loads(process.stdout.readline()))
        yield process


def admin_of(server, **options):
    """Open the server's one-time link."""
    options = {"base_url": server.url, "timeout": 60, "trust_env": False, **options}
    with httpx2.Client(**options) as anybody:
        opened = anybody.post("/v1/key", headers=bearer(secret_of(server.admin_link)))
    return httpx2.Client(headers=bearer(opened.json()["secret"]), **options)
