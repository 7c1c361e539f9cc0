import shutil
import stat
from dataclasses import replace

import numpy as np
import pytest

from tests.support.quorum import reconstruct, unit_vectors
from tests.support.stores import all_bytes, sql
from veilface import Gallery, InvalidInputError, ProtocolError, StorageError, UnavailableError
from veilface.core.policy import Purpose
from veilface.core.tickets import Ticket
from veilface.vaults.shared.quantising import quantise

V = unit_vectors(0, 40)
NAMES = [f"person {n}" for n in range(30)]


@pytest.fixture
def keys(folder):
    """The keys' folder of a closed gallery of thirty."""
    with Gallery.create(folder, dimensions=128, threshold=0.5) as gallery:
        gallery.enroll_vectors(NAMES, V[:30])
        return gallery.status().keys


def nodes_of(gallery):
    holders = gallery._site.holders
    return {number: holders.node(number, holders._version()) for number in (1, 2, 3)}


def assert_refuses_everything(folder, words):
    with Gallery.open(folder) as gallery:
        for vector in (V[0], V[35]):
            with pytest.raises(UnavailableError, match=words):
                gallery.identify_vector(vector)
            with pytest.raises(UnavailableError, match=words):
                gallery.verify_vector(NAMES[0], vector)
        assert sql(folder, "authority", "SELECT outcome FROM audit")[-4:] == [("unavailable",)] * 4
        assert len(gallery.people()) == 30
        return [store.name for store in gallery.status().stores if store.problem]


def test_each_node_holds_a_share_and_the_folder_holds_neither_shares_nor_keys(folder, keys):
    with Gallery.open(folder) as gallery:
        shares = {n: node.store.read(0).shares[:, :30] for n, node in nodes_of(gallery).items()}
    assert (quantise(V[:30]) == reconstruct({1: shares[1], 3: shares[3]}).T).all()
    stored = all_bytes(folder)
    for share in shares.values():
        assert abs(np.corrcoef(share.view(np.int16).T.ravel(), V[:30].ravel())[0, 1]) < 0.1
        assert share[0, :8].tobytes() not in stored
    for path in keys.glob("*.key"):
        assert path.read_bytes() not in stored
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert len({path.read_bytes() for path in keys.glob("*.key")}) == 4


@pytest.mark.parametrize("column", ["sealed", "records"])
@pytest.mark.parametrize("node", [1, 2, 3])
def test_a_damaged_share_refuses_everybody(folder, keys, node, column):
    ((data,),) = sql(folder, f"node-{node}", f"SELECT {column} FROM blocks")
    flipped = data[:100] + bytes([data[100] ^ 1]) + data[101:]
    sql(folder, f"node-{node}", f"UPDATE blocks SET {column} = ?", flipped)
    assert assert_refuses_everything(folder, "damaged") == [f"node {node}"]


def test_a_node_in_another_epoch_refuses_everybody(folder, keys):
    """Its shares are sealed soundly under that epoch, so only the protocol can notice."""
    with Gallery.open(folder) as gallery:
        store = nodes_of(gallery)[2].store
        block, store.seals.epoch = store.read(0), b"e" * 16
        sealed = store._row(0, block)["sealed"]
    sql(folder, "node-2", "UPDATE blocks SET sealed = ?", sealed)
    sql(folder, "node-2", "UPDATE facts SET value = ? WHERE name = 'epoch'", b"e" * 16)
    assert assert_refuses_everything(folder, "disagree") == ["node 2"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.unlink(), "node-3.db"),
        (lambda path: path.write_bytes(b"junk" * 999), "not a database"),
        (lambda path: shutil.copy(path.with_name("node-1.db"), path), "another key"),
        (lambda path: sql(path.parents[1], "node-3", "DELETE FROM blocks"), "status|slots"),
    ],
)
def test_a_lost_store_refuses_everybody(folder, keys, spoil, words):
    spoil(folder / "stores" / "node-3.db")
    assert assert_refuses_everything(folder, words) == ["node 3"]


@pytest.mark.parametrize("parties", [["authority"], ["node-1"], ["node-1", "node-2", "node-3"]])
def test_files_from_an_old_copy_never_name_the_wrong_person(folder, keys, tmp_path, parties):
    old = shutil.copytree(folder, tmp_path / "old")
    with Gallery.open(folder) as gallery:
        gallery.forget(NAMES[0])
        gallery.enroll_vectors(["heir to the slot"], V[35:36])
    for party in parties:
        shutil.copy(old / "stores" / f"{party}.db", folder / "stores")
    assert_refuses_everything(folder, "restore")


def test_nodes_check_tickets_themselves(folder, keys):
    with Gallery.open(folder) as gallery:
        node = nodes_of(gallery)[1]
        version = node.store.version()
        for ticket, words in [
            (Ticket(Purpose.VERIFY, version, None), "one person"),
            (Ticket(Purpose.ADD, version, np.arange(11)), "one person"),
            (Ticket(Purpose.IDENTIFY, version, np.array([3, 3])), "distinct"),
            (Ticket(Purpose.IDENTIFY, version, np.array([-1])), "distinct"),
            (Ticket(Purpose.IDENTIFY, version, np.array([30])), "missing"),
            (Ticket(Purpose.IDENTIFY, version._replace(number=9), None), "version"),
        ]:
            with pytest.raises(ProtocolError, match=words):
                node.match(None, ticket, bytes(128))


def test_editing_the_folder_cannot_bring_back_a_lower_threshold(folder, keys):
    ((lenient,),) = sql(folder, "authority", "SELECT value FROM facts WHERE name = 'settings'")
    with Gallery.open(folder) as gallery:
        gallery.set_policy(replace(gallery.policy(), verify=0.7))
    sql(folder, "authority", "UPDATE facts SET value = ? WHERE name = 'settings'", lenient)
    with pytest.raises(StorageError, match="settings"):
        Gallery.open(folder)


@pytest.mark.parametrize("party", ["authority", "node-2"])
def test_a_missing_key_is_named(folder, keys, party):
    (keys / f"{party}.key").unlink()
    with pytest.raises(StorageError, match=rf"{party}\.key.*restore"):
        Gallery.open(folder)


def test_a_newer_format_is_left_alone(folder, keys):
    sql(folder, "authority", "UPDATE facts SET value = ? WHERE name = 'format'", b"2")
    before = all_bytes(folder)
    with pytest.raises(StorageError, match=r"format 2.*upgrade"):
        Gallery.open(folder)
    assert all_bytes(folder) == before


def test_a_gallery_can_move_and_never_holds_its_own_keys(folder, keys, tmp_path):
    with Gallery.open(folder.rename(tmp_path / "a b?#%é")) as gallery:
        assert gallery.identify_vector(V[3]).person == NAMES[3]
        assert len(gallery.audit()) == 32
    with pytest.raises(InvalidInputError, match="own keys"):
        Gallery.create(keys.parents[2], dimensions=8, threshold=0.5)


def test_forgetting_leaves_no_name_and_no_share(vector_gallery, folder):
    """Enough people come and go that SQLite splits and reuses pages."""
    random = np.random.default_rng(0)
    names = [f"Someone {n:05} {'x' * random.integers(60)}." for n in random.permutation(1500)]
    vectors = unit_vectors(1, 1500)
    for start in range(0, 1500, 100):
        rows = slice(start, start + 100)
        vector_gallery.enroll_vectors(names[rows], vectors[rows], allow="lab")
    gone = random.choice(1500, 60, replace=False)
    assert all(names[number].encode() in all_bytes(folder) for number in gone[:3])
    old_seals = []
    for number in gone:
        vector_gallery.verify_vector(names[number], vectors[0])
        query = "SELECT sealed FROM blocks WHERE number = ?"
        old_seals.append(sql(folder, f"node-{number % 3 + 1}", query, int(number // 1024))[0][0])
        vector_gallery.forget(names[number])

    stored = all_bytes(folder)  # While the gallery is open, so its logs count too.
    assert not [number for number in gone if names[number][:13].encode() in stored]
    assert not [1 for sealed in old_seals for at in (0, 9000, -40) if sealed[at:][:32] in stored]
    for node in nodes_of(vector_gallery).values():
        assert not np.hstack([node.store.read(0).shares, node.store.read(1).shares])[:, gone].any()
        assert sql(folder, f"node-{node.id}", "SELECT count(*) FROM tombstones") == [(60,)]
    last = vector_gallery.audit()[-1]
    assert (last.event, last.person, len(last.person_id)) == ("forget", None, 16)


def test_a_name_enrolled_again_inherits_nothing(vector_gallery):
    vector_gallery.enroll_vectors(["Ada"], V[:1], allow="lab")
    vector_gallery.forget("Ada")
    vector_gallery.enroll_vectors(["Ada"], V[1:2])
    assert not vector_gallery.verify_vector("Ada", V[0])
    assert vector_gallery.verify_vector("Ada", V[1], resource="lab").reason == "not_allowed"
