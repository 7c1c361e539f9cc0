import shutil

import pytest

from tests.support.quorum import unit_vectors
from tests.support.stores import sql
from veilface import Gallery, TamperedAuditError

V = unit_vectors(0, 3)


@pytest.fixture
def used(vector_gallery):
    vector_gallery.enroll_vectors(["Ada"], V[:1], allow="lab")
    vector_gallery.verify_vector("Ada", V[0], resource="lab")
    vector_gallery.verify_vector("A secret typed by mistake", V[1])
    vector_gallery.identify_vector(V[0])
    vector_gallery.deny("Ada", "lab")
    vector_gallery.unlock("Ada")
    return vector_gallery


def test_the_trail_tells_what_happened(used):
    assert [(e.number, e.event, e.outcome, e.person, e.resource) for e in used.audit()] == [
        (1, "init", "done", None, None),
        (2, "enroll", "done", "Ada", None),
        (3, "allow", "done", "Ada", "lab"),
        (4, "verify", "match", "Ada", "lab"),
        (5, "verify", "no_match", None, None),
        (6, "identify", "match", "Ada", None),
        (7, "deny", "done", "Ada", "lab"),
        (8, "unlock", "done", "Ada", None),
    ]
    assert used.audit(last=2) == used.audit()[-2:]


@pytest.mark.parametrize(
    ("statement", "finding"),
    [
        ("UPDATE audit SET outcome = 'match' WHERE number = 5", "entry 5 was altered"),
        ("UPDATE audit SET time = time - 1 WHERE number = 4", "entry 4 was altered"),
        ("UPDATE audit SET time = 'noon', event = x'00ff' WHERE number = 4", "entry 4 was altered"),
        ("UPDATE audit SET person = NULL WHERE number = 6", "entry 6 was altered"),
        ("UPDATE audit SET resource = 'x', edge = 'y' WHERE number = 8", "entry 8 was altered"),
        ("UPDATE audit SET mac = 7, previous = 'x' WHERE number = 8", "entry 8 was altered"),
        ("UPDATE audit SET number = 0 WHERE number = 4", "entry 0 was altered"),
        ("UPDATE people SET name = CAST('Bob' AS BLOB)", "name in entry 2 was altered"),
        ("DELETE FROM audit WHERE number = 4", "entry 4 is missing"),
        ("DELETE FROM audit WHERE number = 1", "entry 1 is missing"),
        ("DELETE FROM audit WHERE number > 5", "entries 6 to 8 are missing"),
        ("DELETE FROM audit", "entries 1 to 8 are missing"),
        (
            "INSERT INTO audit SELECT 9, time, event, outcome, person, resource, edge, mac, mac "
            "FROM audit WHERE number = 8",
            "entry 9 was altered",
        ),
    ],
)
def test_tampering_is_found_and_later_entries_do_not_hide_it(used, folder, statement, finding):
    sql(folder, "authority", statement)
    for _ in range(2):
        with pytest.raises(TamperedAuditError, match=finding):
            used.audit(last=1)
        assert used.identify_vector(V[0])


def test_putting_back_an_old_copy_is_found(used, folder, tmp_path):
    used.close()
    old = shutil.copytree(folder, tmp_path / "old")
    (tmp_path / "link").symlink_to(folder)
    with Gallery.open(tmp_path / "link") as gallery:
        gallery.identify_vector(V[0])
    shutil.rmtree(folder)
    with Gallery.open(old.rename(folder)) as gallery, pytest.raises(TamperedAuditError):
        gallery.audit()


def test_using_a_copy_does_not_upset_the_original(used, folder, tmp_path):
    with Gallery.open(shutil.copytree(folder, tmp_path / "copy")) as copy:
        copy.identify_vector(V[0])
        assert len(copy.audit()) == 9
    used.close()
    with Gallery.open(folder.rename(tmp_path / "moved")) as original:
        assert len(original.audit()) == 8


def test_a_long_trail_is_checked_throughout(vector_gallery, folder):
    vector_gallery.enroll_vectors(map(str, range(4500)), unit_vectors(1, 4500))
    assert len(vector_gallery.audit()) == 4501
    sql(folder, "authority", "DELETE FROM audit WHERE number = 2001")
    with pytest.raises(TamperedAuditError, match="entry 2001 is missing"):
        vector_gallery.audit(last=0)
