"""A real Dask scheduler with two workers."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.command import veilface
from tests.support.data import people
from veilface import Gallery, InvalidInputError, Key, evaluation
from veilface.cluster.local import free_addresses

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for number, own in enumerate(people()[:11]):
        (root / f"p{number}").mkdir()
        for photo in own[:4]:
            shutil.copy(photo, root / f"p{number}")
    (root / "p1" / "broken.jpg").write_bytes(b"no picture")
    (root / "p2" / "empty.jpg").touch()
    shutil.copytree(root / "p0", root / "twin")
    return root


@contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    command += ["--dashboard-address", "127.0.0.1:0"]
    environment = os.environ | {"DASK_DISTRIBUTED__WORKER__MEMORY__TARGET": "False"}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def scheduler():
    address = next(free_addresses())
    worker = ("worker", address, "--nthreads", "1", "--no-nanny")
    with dask("scheduler", "--port", address.partition(":")[2]), dask(*worker):
        yield address


@pytest.fixture
def kill_a_worker(scheduler):
    """A progress callback that kills the second worker a third of the way through."""
    with ExitStack() as stack:
        second = stack.enter_context(dask("worker", scheduler, "--nthreads", "1", "--no-nanny"))
        client = stack.enter_context(distributed.Client(scheduler, timeout=60))
        client.wait_for_workers(2)
        yield lambda done, total: second.kill() if done > total / 3 else None
        assert second.wait(10) == -9


def test_import_equals_the_local_one(photos, tmp_path, scheduler, kill_a_worker):
    with Gallery.create(tmp_path / "here") as here, Gallery.create(tmp_path / "there") as there:
        report = there.import_(photos, scheduler=scheduler, progress=kill_a_worker)
        assert report == here.import_(photos)
        assert (len(report.enrolled), report.left_out, len(report.skipped)) == (11, ["twin"], 6)
        probes = [own[8] for own in people()[:13]]
        assert list(there.identify_each(probes)) == list(here.identify_each(probes))


def test_evaluate_equals_the_local_one(photos, scheduler, kill_a_worker):
    found = evaluation.evaluate(photos, scheduler=scheduler, progress=kill_a_worker)
    assert found.as_dict() == evaluation.evaluate(photos).as_dict()


def test_the_commands_take_a_scheduler_with_the_papers_methods(photos, folder, scheduler):
    with Gallery.create(folder, method="cipher-lda") as gallery:
        assert (
            len(gallery.import_(photos, key=Key(), scheduler=scheduler, dry_run=True).enrolled)
            == 12
        )
    ran = veilface("import", photos, "--scheduler", scheduler, "--json", "--gallery", folder / "2")
    assert len(ran.records[0]["enrolled"]) == 11
    ran = veilface("evaluate", photos, "--method", "arbbpnn", "--scheduler", scheduler, "--json")
    assert (ran.status, ran.records[0]["method"]) == (0, "arbbpnn")


@pytest.mark.parametrize("address", ["tcp://dask.invalid:8786", "dask.invalid:8786", "nonsense"])
def test_photos_never_cross_a_network_unencrypted(photos, folder, address):
    with Gallery.create(folder) as gallery, pytest.raises(InvalidInputError, match="tls://"):
        gallery.import_(photos, scheduler=address)
