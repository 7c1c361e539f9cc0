"""Servers are killed, stopped and cut off, in the middle of whatever is going on."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import pytest

from tests.support.cluster import running
from tests.support.quorum import unit_vectors
from tests.support.waiting import eventually
from veilface import Gallery, UnavailableError
from veilface.cluster.membership.charter import PATIENCE_SECONDS
from veilface.core.policy import Policy

V = unit_vectors(0, 20_000)
STAFF = 40


class Load:
    """Attempts, enrolments, erasures and refreshes, side by side, with a record of the truth."""

    def __init__(self, cluster, gallery):
        self.cluster, self.gallery = cluster, gallery
        self.done, self.stopping = Counter(), threading.Event()
        self.enrolled, self.erased, self.doubtful = set(), set(), set()
        self._numbers = itertools.count(STAFF + 100)
        gallery.enroll_vectors(map(str, range(STAFF)), V[:STAFF])

    def attempt(self):
        number = self.done["attempt"] % STAFF
        assert self.gallery.identify_vector(V[number]).person == str(number)
        assert not self.gallery.identify_vector(V[STAFF + number])
        assert not self.gallery.verify_vector(str(number), V[number + 1])

    def change(self):
        number = next(self._numbers)
        self.doubtful.add(number)
        self.gallery.enroll_vectors([str(number)], V[number : number + 1])
        if number % 2:
            self.gallery.forget(str(number))
        (self.erased if number % 2 else self.enrolled).add(number)
        self.doubtful.remove(number)
        assert bool(self.gallery.identify_vector(V[number])) == (number in self.enrolled)

    def refresh(self):
        with self.cluster.admin() as admin:
            admin.refresh()

    def keep(self, work):
        while not self.stopping.wait(0.02):
            with suppress(UnavailableError):
                work()
                self.done[work.__name__] += 1

    @contextmanager
    def going(self):
        with ThreadPoolExecutor(3) as pool:
            self._jobs = [
                pool.submit(self.keep, w) for w in (self.attempt, self.change, self.refresh)
            ]
            try:
                yield
            finally:
                self.stopping.set()
        for job in self._jobs:
            job.result()

    def wait_for_service(self):
        """Until each kind of work has been done from start to end."""
        before = self.done.copy()

        def served():
            for job in self._jobs:
                assert not job.done(), job.result()
            return all(self.done[w] >= before[w] + 2 for w in ("attempt", "change", "refresh"))

        eventually(served)

    def check(self):
        """Nothing acknowledged is lost, and every node's shares are right."""
        self.cluster.wait_until_sound()
        listed = {int(person.name) for person in self.gallery.people()}
        assert listed - self.doubtful == self.enrolled.union(range(STAFF))
        for absent in ("node-1", "node-4"):
            with self.cluster.failing(absent, "killed"):
                for number in sorted(self.enrolled | self.erased | self.doubtful)[::3]:
                    decision = eventually(lambda n=number: [self.gallery.identify_vector(V[n])])[0]
                    assert decision.person == (str(number) if number in listed else None)
            self.cluster.wait_until_sound()
        assert self.gallery.audit()


@pytest.mark.parametrize("how", ["killed", "stopped", "cut off"])
def test_each_node_fails_in_turn(folder, how):
    options = {"delay": 0 if how == "cut off" else None, "patience_seconds": PATIENCE_SECONDS}
    with running(folder, **options) as cluster, Gallery.open(folder) as gallery:
        load = Load(cluster, gallery)
        with load.going():
            for node in range(1, 5):
                with cluster.failing(f"node-{node}", how):
                    load.wait_for_service()
                cluster.wait_until_sound()
        load.check()


def test_the_authority_is_killed_again_and_again(folder, new_database):
    with running(folder, database=new_database) as cluster, Gallery.open(folder) as gallery:
        load = Load(cluster, gallery)
        with load.going():
            for pause in (0, 0.013, 0.047, 0.11):
                load.wait_for_service()
                time.sleep(pause)
                with cluster.failing("authority", "killed"):
                    pass
            load.wait_for_service()
        load.check()


def test_too_few_nodes_are_unavailable_and_cost_no_try(folder):
    with running(folder, policy=Policy(0.5, 0.5, 0.5)) as cluster, Gallery.open(folder) as gallery:
        gallery.enroll_vectors(["Ada"], V[:1])
        cluster.wait_until_sound()
        cluster.stop("node-1", "node-3")
        for _ in range(8):
            with pytest.raises(UnavailableError, match=r"takes 3 of 4.*node 1.*node 3") as raised:
                gallery.verify_vector("Ada", V[0])
        assert raised.value.reason == "unavailable"
        with pytest.raises(UnavailableError, match="too few"):
            gallery.enroll_vectors(["Bob"], V[1:2])
        eventually(
            lambda: [bool(s.problem) for s in gallery.health()] == [True, False, True, False]
        )
        cluster.start("node-3")
        assert gallery.verify_vector("Ada", V[0])
        assert [person.name for person in gallery.people()] == ["Ada"]
