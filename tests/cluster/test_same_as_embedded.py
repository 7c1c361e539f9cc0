"""A cluster, on either engine, does what an embedded gallery does."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from tests.support.cluster import UNHURRIED, Cluster, running
from tests.support.data import people
from tests.support.quorum import at_cosine, unit_vectors
from tests.support.stores import all_bytes, sql
from veilface import Gallery, Key, TamperedAuditError, UnavailableError, VeilfaceError
from veilface.cluster.edge import moving
from veilface.core.policy import Policy

V = unit_vectors(0, 2100)
KEY = Key()


def transcript(gallery):
    def outcome(work, *arguments, **options):
        try:
            return work(*arguments, **options)
        except VeilfaceError as error:
            return type(error), str(error)

    ada, bob, eve = people()[:3]
    steps = [
        outcome(gallery.identify, ada[0]),
        outcome(gallery.enroll, "Ada", ada[:3], allow=["lab", "Ünïcode ✓"]),
        outcome(gallery.enroll, "Ada", ada[:3]),
        outcome(gallery.enroll, "Twin", ada[3:5]),
        outcome(gallery.enroll, "Ada", bob[:2], add=True),
        outcome(gallery.enroll, "Ada", ada[3:5], add=True),
        outcome(gallery.enroll, "Bob", bob[:3], key=KEY),
        outcome(gallery.enroll_vectors, [f"p{n}" for n in range(2050)], V[:2050], allow="roof"),
        outcome(gallery.enroll_vectors, ["p7"], V[2060:2061], replace=True),
        *(gallery.identify_vector(V[n], resource="roof") for n in (0, 7, 2049, 2060, 2099)),
        *(gallery.verify_vector("p3", at_cosine(V[3], cosine)) for cosine in (0.46, 0.5)),
        *gallery.identify_each([ada[5], bob[5], eve[5]]),
        gallery.verify("Bob", bob[5], key=KEY),
        gallery.verify("Ada", ada[5], resource="roof"),
        [gallery.allow("Ada", "roof"), gallery.deny("Ada", "lab"), gallery.deny("Ada", "lab")],
        [gallery.verify_vector("p1", V[2099]).reason for _ in range(6)],
        gallery.unlock("p1"),
        gallery.verify_vector("p1", V[1]),
        gallery.forget("p0"),
        outcome(gallery.forget, "p0"),
        gallery.identify_vector(V[0]),
        gallery.set_policy(replace(gallery.policy(), verify=0.7)),
        gallery.verify_vector("p3", at_cosine(V[3], 0.6)),
        gallery.forget_unused(1),
        [(p.name, p.templates, p.keyed, p.allow) for p in gallery.people()],
        [(e.event, e.outcome) for e in gallery.find_audit(name="Ada")],
        [
            (e.event, e.outcome, e.person, e.resource)
            for e in gallery.audit()
            if e.event != "cluster"
        ],
    ]
    status = gallery.status()
    return [
        *steps,
        status.people,
        status.templates,
        status.policy,
        {s.problem for s in status.stores},
    ]


@pytest.mark.parametrize("method", ["shared", "secure-knn"])
def test_every_call_gives_the_same(tmp_path, new_database, method):
    with Gallery.create(tmp_path / "embedded", method=method) as embedded:
        settings, expected = embedded.settings, transcript(embedded)
    with running(tmp_path / "cluster", settings=settings, database=new_database) as cluster:
        with Gallery.open(cluster.folder) as gallery:
            assert transcript(gallery) == expected
        cluster.wait_until_sound()
        cluster.stop("node-1")  # Node 4 took part in no enrolment.
        with Gallery.open(cluster.folder) as gallery:
            assert gallery.identify(people()[0][5]).person == "Ada"
            assert gallery.identify_vector(V[2049]).person == "p2049"


def test_five_of_six_nodes(folder):
    with running(folder, nodes=6, quorum=5) as cluster, Gallery.open(folder) as gallery:
        gallery.enroll_vectors(["abc", "b"], V[:2])
        with cluster.admin() as admin:
            assert admin.refresh() == [1, 2, 3, 4, 5, 6]
        cluster.stop("node-2")
        assert [gallery.identify_vector(v).person for v in V[:3]] == ["abc", "b", None]


def test_threads_get_the_serial_answers_and_no_extra_tries(folder):
    with running(folder, policy=Policy(0.5, 0.5, 0.5)), Gallery.open(folder) as gallery:
        gallery.enroll_vectors(["Ada", "Bob"], V[:2])

        def work(number):
            gallery.enroll_vectors([str(number)], V[number : number + 1])
            found = gallery.identify_vector(V[number]).person
            return found, gallery.verify_vector("Ada", V[0]).reason

        with ThreadPoolExecutor(12) as pool:
            assert list(pool.map(work, range(2, 26))) == [(str(n), "match") for n in range(2, 26)]
            guesses = pool.map(lambda n: gallery.verify_vector("Bob", V[n]).reason, range(50, 70))
            assert sorted(guesses) == ["locked"] * 15 + ["no_match"] * 5


@pytest.mark.parametrize("method", ["shared", "secure-knn"])
def test_an_embedded_gallery_moves_in_whole(folder, tmp_path, method):
    with Gallery.create(folder, method=method) as gallery:
        gallery.enroll("Ada", people()[0][:3], key=KEY, allow="lab")
        gallery.enroll_vectors(["gone", "twice", "twice", *map(str, range(1100))], V[:1103])
        gallery.forget("gone")
        before, trail, keys = gallery.people(), gallery.audit(), gallery.status().keys
        old_shares = gallery._site.holders._open[1].store.read(0).shares
    cluster = Cluster(folder)
    cluster.create(4, None, patience_seconds=UNHURRIED)
    with Gallery.open(folder) as gallery:
        assert gallery.identify_vector(V[1]).person == "twice"  # It works until it has moved.
        gallery.set_policy(policy := replace(gallery.policy(), verify=0.45))
        trail = gallery.audit()
    interrupted = shutil.copytree(folder / "stores", tmp_path / "stores")
    old_keys = shutil.copytree(keys, tmp_path / "keys")
    try:
        cluster.start(*cluster.servers())
        assert moving.move(folder) == 1102
        for name in ("authority", "node-1", "node-2", "node-3"):  # As if killed before erasing.
            shutil.copy(interrupted / f"{name}.db", folder / "stores")
            shutil.copy(old_keys / f"{name}.key", keys)
        (folder / "stores" / "moving").touch()
        with pytest.raises(UnavailableError, match="half moved"):
            Gallery.open(folder)
        assert moving.move(folder) == 1102

        assert not [*folder.glob("stores/*.db*"), *keys.glob("node-*")]
        assert b"twice" not in all_bytes(folder / "stores")
        with Gallery.open(folder) as gallery:
            assert (gallery.people(), gallery.policy()) == (before, policy)
            kept = gallery.audit()[2:][: len(trail)]
            assert [replace(e, number=0) for e in kept] == [replace(e, number=0) for e in trail]
            assert gallery.verify("Ada", people()[0][5], key=KEY, resource="lab")
            assert not gallery.verify("Ada", people()[0][5])
            found = [gallery.identify_vector(V[n]).person for n in (0, 1, 2, 1102)]
            assert found == [None, "twice", "twice", "1099"]
        with cluster.store(1) as store:
            old, new = set(old_shares.T[:, :8].tobytes().hex(" ", 16).split()), store.read(0).shares
            assert len(old & set(new.T[:, :8].tobytes().hex(" ", 16).split())) <= 1  # Empty slots.
    finally:
        cluster.stop()


def test_an_empty_gallery_with_a_gap_in_its_trail_can_move(vector_gallery, folder):
    vector_gallery.note("lost")
    sql(folder, "authority", "DELETE FROM audit WHERE event = 'lost'")
    with running(folder, nodes=3):
        with pytest.raises(TamperedAuditError, match="--despite-audit"):
            moving.move(folder)
        assert vector_gallery.people() == []
        assert moving.move(folder, despite_audit=True) == 0
        with Gallery.open(folder) as gallery:
            assert "entry 2 is missing" in gallery.audit()[-1].outcome
