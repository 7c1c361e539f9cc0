"""Real processes that are killed, run side by side, or find the disk full."""

import gc
import itertools
import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.data import ROOT, people
from tests.support.quorum import unit_vectors
from tests.support.stores import all_bytes, sql
from veilface import Gallery, GalleryNotFoundError, StorageError
from veilface.vaults.shared import randomness

V = unit_vectors(0, 200)
PRELUDE = """
import json, os, sys
from tests.support.data import people
from tests.support.quorum import unit_vectors
from veilface import Gallery, VeilfaceError
V, folder = unit_vectors(0, 200), sys.argv[1]
"""

# A server that, for each line it reads, forks a child which runs the operation and is killed
# just before that numbered step: a statement that writes, a commit, a checkpoint or a rename.
KILLER = """
import signal, sqlite3, sqlalchemy.dialects.sqlite, veilface.recognizers.cnn
def step(_=None):
    global left
    left -= 1
    if left == 0:
        os.kill(os.getpid(), signal.SIGKILL)
def traced(*args, connect=sqlite3.connect, **options):
    connection = connect(*args, **options)
    words = ("INSERT", "UPDATE", "DELETE", "COMMIT", "PRAGMA wal")
    connection.set_trace_callback(lambda sql: sql.startswith(words) and step())
    return connection
sqlite3.connect = traced
sys.addaudithook(lambda event, _: event == "os.rename" and step())
left = -1
for line in sys.stdin:
    folder, steps = json.loads(line)
    if (child := os.fork()) == 0:
        left, os.environ["XDG_CONFIG_HOME"] = steps, folder + "-config"
        exec(sys.argv[2])
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def python(script, *arguments):
    command = [sys.executable, "-c", PRELUDE + script, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(command, **pipes, text=True, cwd=ROOT, env=environment)


def killed_at_each_step(original, operation, stride=1):
    """Yield a copy of the gallery and its keys for each step at which the operation was killed."""
    keys = os.environ["XDG_CONFIG_HOME"]
    os.makedirs(keys, exist_ok=True)
    with python(KILLER, "", operation) as killer:
        for steps in itertools.count(1, stride):
            copy = original.with_name(f"killed-{steps}")
            os.environ["XDG_CONFIG_HOME"] = str(shutil.copytree(keys, f"{copy}-config"))
            if original.exists():
                shutil.copytree(original, copy)
            print(json.dumps([str(copy), steps]), file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            assert status in (0, -9)
            yield copy
            shutil.rmtree(copy, ignore_errors=True)
            if status == 0:
                assert steps > 8
                return


def assert_sound(gallery, folder):
    assert not any(store.problem for store in gallery.status().stores)
    assert gallery.audit()
    assert all(sql(folder, f"node-{n}", "SELECT * FROM staged") == [] for n in (1, 2, 3))


@pytest.fixture(autouse=True)
def _own_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def original(vector_gallery, folder):
    vector_gallery.enroll_vectors(["Ada Lovelace", "Bob"], V[:2], allow="lab")
    vector_gallery.close()
    return folder


def test_killed_while_enrolling(original):
    outcomes = set()
    operation = (
        "Gallery.open(folder).enroll_vectors(['Bob', 'Eve'], V[2:4], allow='roof', replace=True)"
    )
    for copy in killed_at_each_step(original, operation):
        with Gallery.open(copy) as gallery:
            named = tuple(gallery.identify_vector(vector).person for vector in V[:4])
            outcomes.add((named, tuple(person.allow for person in gallery.people())))
            assert_sound(gallery, copy)
    assert outcomes == {
        (("Ada Lovelace", "Bob", None, None), (("lab",), ("lab",))),
        (("Ada Lovelace", None, "Bob", "Eve"), (("lab",), ("lab", "roof"), ("roof",))),
    }


def test_killed_while_forgetting(original):
    outcomes, ((sealed,),) = set(), sql(original, "node-3", "SELECT sealed FROM blocks")
    for copy in killed_at_each_step(original, "Gallery.open(folder).forget('Ada Lovelace')"):
        with Gallery.open(copy) as gallery:
            stored = all_bytes(copy)
            traces = (b"Lovelace" in stored, sealed[9000:9032] in stored)
            outcomes.add((len(gallery.people()), bool(gallery.identify_vector(V[0])), traces))
            assert gallery.verify_vector("Bob", V[1])
            assert_sound(gallery, copy)
    assert outcomes == {(2, True, (True, True)), (1, False, (False, False))}


def test_killed_while_creating(folder):
    operation = "Gallery.create(folder, dimensions=128, threshold=0.5)"
    for copy in killed_at_each_step(folder, operation, stride=2):
        try:
            gallery = Gallery.open(copy)
        except GalleryNotFoundError:
            gallery = Gallery.create(copy, dimensions=128, threshold=0.5)
        with gallery:
            gallery.enroll_vectors(["Ada"], V[:1])
            assert_sound(gallery, copy)


def test_an_import_that_was_killed_can_be_run_again(folder, tmp_path):
    rows = [f"p{n},{photo},lab" for n in range(2) for photo in people()[n][:2]]
    (listing := tmp_path / "people.csv").write_text("\n".join(["name,photo,allow", *rows]))
    Gallery.create(folder).close()
    seen = set()
    for copy in killed_at_each_step(folder, f"Gallery.open(folder).import_({str(listing)!r})", 7):
        with Gallery.open(copy) as gallery:
            before = [person.name for person in gallery.people()]
            seen.add(len(before))
            report = gallery.import_(listing)
            assert (report.already, report.already + report.enrolled) == (before, ["p0", "p1"])
            assert all(gallery.verify(f"p{n}", people()[n][4], resource="lab") for n in range(2))
            assert_sound(gallery, copy)
    assert seen == {0, 1, 2}


def test_eight_threads_give_the_serial_answers(staff):
    photos = [photo for person in people()[:3] for photo in person[3:]] * 2
    serial = [staff.identify(photo) for photo in photos]
    assert {decision.person for decision in serial} == {"Ada", "Bob", None}

    def work(number):
        staff.enroll_vectors([f"extra {number}"], V[number : number + 1])
        return staff.identify(photos[number])

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(len(photos)))) == serial
    assert len(staff.people()) == 2 + len(photos)
    assert sum(entry.event == "identify" for entry in staff.audit()) == 2 * len(photos)


def test_four_processes_give_the_serial_answers(original):
    script = """
first, told = int(sys.argv[2]), []
with Gallery.open(folder) as gallery:
    print(flush=True), input()
    for n in range(first, first + 15):
        gallery.enroll_vectors([str(n)], V[n : n + 1])
        told += [gallery.identify_vector(V[n]).person, gallery.identify_vector(V[1]).person]
        if n % 3 == 0:
            gallery.forget(str(n))
            told.append(gallery.identify_vector(V[n]).person)
    guesses = [gallery.verify_vector("Ada Lovelace", V[199]).reason for _ in range(4)]
print(json.dumps([told, guesses]))
"""
    workers = {first: python(script, original, str(first)) for first in (15, 30, 45, 60)}
    for worker in workers.values():
        worker.stdout.readline()
    for worker in workers.values():
        print(file=worker.stdin, flush=True)
    guesses = []
    for first, worker in workers.items():
        told, reasons = json.loads(worker.communicate()[0])
        numbers = range(first, first + 15)
        assert told == [x for n in numbers for x in [str(n), "Bob", None][: 2 + (n % 3 == 0)]]
        guesses += reasons
    assert sorted(guesses) == ["locked"] * 11 + ["no_match"] * 5
    with Gallery.open(original) as gallery:
        assert len(gallery.people()) == 2 + 40
        assert_sound(gallery, original)


@pytest.mark.parametrize("room", [0, 40_000, 200_000, 600_000])
def test_a_full_disk_gives_errors_and_loses_nothing(original, room):
    """No file may grow past `room` bytes."""
    script = """
import resource
done, errors = [], []
with Gallery.open(folder) as gallery:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]), resource.RLIM_INFINITY))
    for n in range(2, 12):
        try:
            gallery.enroll_vectors([str(n)], V[n : n + 1])
            done.append(str(n))
        except VeilfaceError as error:
            errors.append(str(error))
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    print(json.dumps([done, errors, gallery.identify_vector(V[1]).person]))
"""
    done, errors, afterwards = json.loads(python(script, original, str(room)).communicate()[0])
    assert errors
    assert all("disk space" in error for error in errors)
    assert afterwards == "Bob"
    with Gallery.open(original) as gallery:
        assert {person.name for person in gallery.people()} == {"Ada Lovelace", "Bob", *done}
        assert all(gallery.verify_vector(name, V[int(name)]) for name in done)
        assert_sound(gallery, original)


def test_a_gallery_inherited_through_a_fork_refuses(vector_gallery, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "getpid", lambda: -1)
        with pytest.raises(StorageError, match="fork"):
            vector_gallery.people()


def test_memory_stays_flat_as_keys_are_renewed(vector_gallery, monkeypatch):
    monkeypatch.setattr(randomness, "ATTEMPTS_PER_SESSION", 20)
    vector_gallery.enroll_vectors(["Ada"], V[:1])
    sizes = []
    tracemalloc.start()
    for _ in range(2):
        assert all(vector_gallery.identify_vector(V[0]) for _ in range(100))
        gc.collect()
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 30_000
