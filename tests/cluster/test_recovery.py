"""Old backups, damaged stores, refreshes and changes of membership, on both engines."""

import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import pytest
import sqlalchemy as sa

from tests.support.cluster import running
from tests.support.command import COMMAND
from tests.support.quorum import reconstruct, unit_vectors
from tests.support.stores import all_bytes
from tests.support.waiting import eventually
from veilface import ForbiddenError, Gallery, UnavailableError
from veilface.cluster import backup
from veilface.cluster.authority.upkeep import Upkeep
from veilface.cluster.founding import new_party, renew_card
from veilface.cluster.local import free_addresses
from veilface.cluster.membership.cards import NodeCard
from veilface.cluster.membership.party import Party
from veilface.node.schema import blocks
from veilface.vaults.shared.quantising import quantise

V = unit_vectors(0, 1200)
PASSPHRASE = "long enough"


@pytest.fixture
def cluster(folder, new_database):
    with running(folder, database=new_database) as cluster:
        cluster.new_database = new_database
        yield cluster


@pytest.fixture
def gallery(cluster):
    with Gallery.open(cluster.folder) as gallery:
        gallery.enroll_vectors(["Ada Lovelace", *map(str, range(1, 1100))], V[:1100])
        cluster.wait_until_sound()
        yield gallery


def back_up(cluster, server, name=""):
    file = cluster.folder.parent / f"{server}{name}.backup"
    backup.back_up_party(Party.open(cluster.folder_of(server)), file, PASSPHRASE)
    return file


def restore(cluster, server, file):
    cluster.stop(server)
    shutil.rmtree(cluster.folder_of(server))
    backup.restore(file, cluster.folder_of(server), PASSPHRASE, cluster.new_database())
    cluster.start(server)
    cluster.wait_until_sound()


def first_block(cluster, node):
    with cluster.store(node) as store:
        return store.read(0).shares


def assert_erased(cluster, gallery):
    assert not gallery.identify_vector(V[0])
    assert not gallery.verify_vector("Ada Lovelace", V[0])
    assert gallery.person("Ada Lovelace") is None
    assert gallery.identify_vector(V[1099]).person == "1099"
    assert not any(first_block(cluster, node)[:, 0].any() for node in range(1, 5))
    assert b"Lovelace" not in all_bytes(cluster.folder)


def test_the_erased_stay_erased(cluster, gallery):
    old = {server: back_up(cluster, server) for server in ("node-1", "authority")}
    with cluster.failing("node-1", "killed"):
        gallery.forget("Ada Lovelace")
    cluster.wait_until_sound()
    assert_erased(cluster, gallery)
    restore(cluster, "node-1", old["node-1"])
    assert_erased(cluster, gallery)

    with cluster.admin() as admin:
        admin.refresh()
    restore(cluster, "authority", old["authority"])
    assert_erased(cluster, gallery)
    assert gallery.audit()[-1].event == "identify"
    restore(cluster, "node-1", old["node-1"])  # It is an epoch behind as well.
    cluster.stop("node-2")
    assert [gallery.identify_vector(V[n]).person for n in (0, 5)] == [None, "5"]


def test_restoring_the_wrong_backup_of_the_authority_loses_nobody(cluster, gallery):
    old = back_up(cluster, "authority", "-old")
    gallery.enroll_vectors(["Later"], V[1100:1101])
    cluster.wait_until_sound()
    new = back_up(cluster, "authority", "-new")
    restore(cluster, "authority", old)
    gallery.enroll_vectors(["Heir to the slot"], V[1101:1102])
    assert [gallery.identify_vector(v).person for v in V[1100:1102]] == [None, "Heir to the slot"]
    with cluster.admin() as admin:
        admin.refresh()
        assert [node.parked for node in admin.inspect().nodes] == [1] * 4
        restore(cluster, "authority", new)
        assert [gallery.identify_vector(v).person for v in V[1100:1102]] == ["Later", None]
        repaired = admin.inspect(mend=True, drop_parked=True)
        assert {(node.problem, node.parked) for node in repaired.nodes} == {(None, 0)}


def test_shares_from_either_side_of_a_refresh_give_noise(cluster, gallery):
    templates = quantise(V[:1024]).T
    before = {node: first_block(cluster, node) for node in range(1, 5)}
    with cluster.failing("node-4", "killed"), cluster.admin() as admin:
        assert admin.refresh() == [1, 2, 3]
    cluster.wait_until_sound()
    after = {node: first_block(cluster, node) for node in range(1, 5)}
    assert (reconstruct({1: before[1], 4: before[4]}) == templates).all()
    assert (reconstruct({1: after[1], 4: after[4]}) == templates).all()
    for old, new in [(1, 2), (3, 1), (4, 2), (2, 4)]:
        mixed = reconstruct({old: before[old], new: after[new]})
        assert abs(np.corrcoef(mixed.ravel(), templates.ravel())[0, 1]) < 0.02
        assert mixed.std() > 18_000
    with cluster.store(1) as store:
        assert store.seals.refresh is None  # Its seeds are gone.


def test_damage_is_routed_around_and_repaired(cluster, gallery):
    """Two nodes are damaged, in different blocks: neither may be emptied to mend the other."""
    cluster.stop("node-4")
    for node, block in [(1, 0), (2, 1)]:
        with cluster.failing(f"node-{node}", "killed"), cluster.store(node) as store:
            spoil = sa.update(blocks).where(blocks.c.number == block).values(sealed=bytes(999))
            with store.database.transaction(durable=True) as connection:
                connection.execute(spoil)
    with pytest.raises(UnavailableError, match="damaged"):
        gallery.identify_vector(V[3])
    cluster.start("node-4")
    assert gallery.verify_vector("3", V[3])
    assert [bool(store.problem) for store in gallery.status().stores] == [True, True, False, False]
    with cluster.admin() as admin:
        assert not any(node.problem for node in admin.inspect(mend=True).nodes)
    cluster.stop("node-3")
    assert [gallery.identify_vector(V[n]).person for n in (3, 1099, 1100)] == ["3", "1099", None]


def test_nodes_come_and_go_and_every_key_is_rotated(folder):
    with (
        running(folder, nodes=3) as cluster,
        Gallery.open(folder) as gallery,
        cluster.admin() as admin,
    ):
        gallery.enroll_vectors(["Ada", "Bob"], V[:2])
        door = Gallery.open(cluster.add_edge("door", anywhere=True))
        with pytest.raises(UnavailableError, match="first add a node"):
            admin.remove_node(1)
        address = next(free_addresses())
        card = new_party(
            cluster.folder_of("node-9"), lambda key: NodeCard(9, address, certificate=key)
        )
        admin.operator.add(card)
        cluster.start("node-9")
        cluster.wait_until_sound()
        departed = first_block(cluster, 1)
        admin.remove_node(1)
        assert cluster.processes["node-1"].wait(30) == 2
        mixed = reconstruct({1: departed, 9: first_block(cluster, 9)})
        assert mixed[:, :2].std() > 15_000

        with cluster.failing("node-3", "killed"):  # It and the door miss two operator's keys.
            admin.operator.rotate_key()
            assert admin.operator.rotate_key().unreached[0].startswith("node 3")
        for party in (cluster.folder_of("authority"), cluster.folder_of("node-2"), folder):
            keys = Party.open(party).layout.keys
            (old,) = keys.glob("identity-*")
            admin.operator.replace(renew_card(party))
            assert old not in keys.glob("identity-*")
        assert len(list(keys.glob("operator-*"))) == 1
        with door:
            assert eventually(lambda: door.identify_vector(V[1])).person == "Bob"
        assert eventually(lambda: gallery.identify_vector(V[0])).person == "Ada"
        # A node's old key may have gone with its shares, so the authority refreshes unasked.
        eventually(lambda: len(gallery.find_audit(event="refresh")) == 2)


def test_refreshes_follow_the_schedule(folder):
    with running(folder, nodes=3, refresh_hours=1 / 3600), Gallery.open(folder) as gallery:
        gallery.enroll_vectors(["Ada"], V[:1])
        eventually(lambda: len(gallery.find_audit(event="refresh")) >= 2)
        assert gallery.identify_vector(V[0])


def test_two_processes_of_the_authority_share_a_database(folder, new_postgres):
    with running(folder, database=new_postgres) as cluster, cluster.admin() as admin:
        first, second = admin.charter.authority.addresses[0], next(free_addresses())
        admin.operator.replace(renew_card(cluster.folder_of("authority"), [first, second]))
        other = folder.with_name("other machine")
        backup.restore(back_up(cluster, "authority"), other, PASSPHRASE)
        command = [*COMMAND, "authority", "--gallery", other, "--listen", second, "--tied"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            with Gallery.open(folder) as one, Gallery.open(folder) as two:
                with cluster.failing("authority", "killed"):
                    two.enroll_vectors(["0"], V[:1])  # It stays with the second from now on.

                def work(number):
                    gallery = (one, two)[number % 2]
                    gallery.enroll_vectors([str(number)], V[number : number + 1])
                    return gallery.identify_vector(V[number]).person

                with ThreadPoolExecutor(2) as pool:
                    assert list(pool.map(work, range(1, 20))) == [*map(str, range(1, 20))]

                def refresh(gallery):
                    with suppress(UnavailableError):
                        return gallery._ask(Upkeep.refresh)

                with ThreadPoolExecutor(2) as pool:
                    assert any([*pool.map(refresh, [one, two] * 15)])
                cluster.wait_until_sound()
                process.kill()
                assert two.identify_vector(V[0]).person == "0"
                assert sum(entry.event == "enroll" for entry in one.audit()) == 20


def test_old_shares_are_kept_until_others_can_replace_them(folder):
    with running(folder, nodes=5) as cluster, Gallery.open(folder) as gallery:
        gallery.enroll_vectors(["Ada"], V[:1])
        cluster.wait_until_sound()
        cluster.stop("node-4", "node-5")
        with cluster.admin() as admin:
            admin.refresh()
            cluster.stop("node-1", "node-2")
            cluster.folder_of("node-1").joinpath("stores", "server.db").unlink()
            cluster.start("node-1", "node-4", "node-5")  # Node 1 is now empty.
            for _ in range(3):
                assert [bool(n.problem) for n in admin.inspect().nodes] == [
                    True,
                    True,
                    False,
                    True,
                    True,
                ]
        assert first_block(cluster, 4).any()
        cluster.start("node-2")
        cluster.wait_until_sound()
        cluster.stop("node-2", "node-3")
        assert gallery.identify_vector(V[0])


def test_who_is_lost_is_named_and_can_be_given_up(folder):
    with running(folder, nodes=3) as cluster, Gallery.open(folder) as gallery:
        gallery.enroll_vectors(["Ada"], V[:1])
        cluster.wait_until_sound()
        old = {server: back_up(cluster, server) for server in ("node-1", "node-2")}
        gallery.enroll_vectors(["Bob"], V[1:2])
        cluster.stop(*old)
        for server, file in old.items():
            shutil.rmtree(cluster.folder_of(server))
            backup.restore(file, cluster.folder_of(server), PASSPHRASE)
        cluster.start(*old)
        with cluster.admin() as admin:
            assert admin.inspect().lost == ["Bob"]
            assert admin.inspect(mend=True, drop_lost=True).lost == []
        assert [gallery.identify_vector(vector).person for vector in V[:2]] == ["Ada", None]


def test_an_overwrite_that_is_held_up_is_reported_and_made_up(folder):
    with running(folder, nodes=3) as cluster, Gallery.open(folder) as gallery:
        gallery.enroll_vectors(["Ada", "Bob"], V[:2])
        cluster.wait_until_sound()
        stores = cluster.folder_of("node-1") / "stores"
        with closing(sqlite3.connect(stores / "server.db")) as reader:
            reader.execute("BEGIN")
            (sealed,) = reader.execute("SELECT sealed FROM blocks").fetchone()
            gallery.forget("Ada")
            eventually(lambda: "another program" in (gallery.health()[0].problem or ""))
        cluster.wait_until_sound()
        assert sealed[9000:9032] not in all_bytes(stores)


def test_a_restored_authority_does_not_serve_a_revoked_edge(folder):
    with (
        running(folder, nodes=3) as cluster,
        Gallery.open(cluster.add_edge("clerk", admin=True)) as clerk,
    ):
        old = back_up(cluster, "authority")
        with cluster.admin() as admin:
            admin.operator.remove("edge clerk")
        cluster.stop()
        moved = folder.with_name("authority")
        backup.restore(old, moved, PASSPHRASE)
        command = [*COMMAND, "authority", "--gallery", moved, "--tied"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            with pytest.raises(UnavailableError, match="waiting to hear"):
                clerk.people()
            cluster.start("node-1", "node-2", "node-3")
            with pytest.raises((ForbiddenError, UnavailableError), match="key"):
                clerk.people()


def test_a_node_whose_database_hangs_is_routed_around(folder, new_postgres):
    with (
        running(folder, database=new_postgres, patience_seconds=0.7) as cluster,
        Gallery.open(folder) as gallery,
    ):
        eventually(lambda: [gallery.enroll_vectors(["Ada"], V[:1], replace=True)])
        cluster.wait_until_sound()
        with (
            cluster.store(1) as store,
            store.database.transaction(durable=True),
        ):  # It holds the lock.
            eventually(lambda: [gallery.enroll_vectors(["Bob"], V[1:2], replace=True)], 30)
            assert eventually(lambda: gallery.identify_vector(V[1])).person == "Bob"
        cluster.wait_until_sound()


def test_an_open_gallery_takes_up_its_rotated_key_without_a_refusal(folder):
    with running(folder, nodes=3) as cluster, Gallery.open(folder) as gallery:
        gallery.enroll_vectors(["Ada"], V[:1])
        for ask in (gallery.people, lambda: gallery.identify_vector(V[0])):
            assert ask()
            with cluster.admin() as admin:
                admin.operator.replace(renew_card(folder))
            assert ask()
