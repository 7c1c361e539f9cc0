"""What a service needs of a gallery: named callers, its own entries and stores, and retention."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa

from tests.support.quorum import unit_vectors
from tests.support.stores import sql
from veilface import Gallery, InvalidInputError, TamperedAuditError

V = unit_vectors(0, 10)


@pytest.fixture
def gallery(vector_gallery):
    vector_gallery.enroll_vectors(["Ada", "Bob"], V[:2], allow="lab")
    return vector_gallery


@pytest.fixture
def clock(monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    monkeypatch.setattr(time, "time_ns", lambda: int(now[0] * 1e9))
    return now


def test_failures_count_at_one_station_only(gallery):
    door = gallery.at("door")
    assert [door.verify_vector("Ada", V[5]).reason for _ in range(6)][4:] == ["no_match", "locked"]
    assert gallery.at("gate").verify_vector("Ada", V[0]).person_id == gallery.person("Ada").id
    assert [entry.edge for entry in gallery.audit(last=2)] == ["door", "gate"]


def test_misses_are_limited_and_a_success_does_not_clear_them(gallery, clock):
    gallery.set_policy(replace(gallery.policy(), misses_per_minute=3, misses_per_day=5))
    door = gallery.at("door")

    def reasons(*rows):
        return [door.identify_vector(V[row]).reason for row in rows]

    assert reasons(5, 0, 0, 0, 5, 0) == ["no_match", *["match"] * 3, "no_match", "match"]
    assert door.verify_vector("Ada", V[0], resource="roof").reason == "not_allowed"
    assert reasons(0) == ["locked"]
    assert gallery.at("door", metered=False).identify_vector(V[0])
    clock[0] += 61
    assert reasons(5, 5, 0) == ["no_match", "no_match", "locked"]
    clock[0] += 3600
    assert reasons(0) == ["locked"]
    clock[0] += 86_400
    assert reasons(0) == ["match"]


def test_the_unused_are_forgotten(gallery, clock):
    gallery.enroll_vectors(["Eve", "Joe"], V[2:4])
    clock[0] += 20 * 86_400
    assert gallery.identify_vector(V[0])
    assert not gallery.verify_vector("Bob", V[5])
    gallery.enroll_vectors(["Eve", "New"], V[6:8], add=True)
    clock[0] += 20 * 86_400
    assert gallery.forget_unused(50) == []
    assert gallery.forget_unused(30) == ["Bob", "Joe"]
    assert [person.name for person in gallery.people()] == ["Ada", "Eve", "New"]
    assert gallery.forget_unused(30) == []
    with pytest.raises(InvalidInputError, match="above 0"):
        gallery.forget_unused(float("nan"))


def test_people_are_found_by_the_page(gallery):
    gallery.enroll_vectors(["STRASSE", "ada 2", "Zoë", "gone"], V[2:6], allow="Straße 1")
    gallery.forget("gone")

    def found(*search, **page):
        result = gallery.find_people(*search, **page)
        return [person.name for person in result.people], result.total

    assert gallery.find_people().people == gallery.people()
    assert found(offset=1, limit=2) == (["ada 2", "Bob"], 5)
    assert found(" ADA") == (["Ada", "ada 2"], 2)
    assert found("strasse", offset=1) == (["STRASSE", "Zoë"], 3)
    assert found("%") == found("gone") == ([], 0)
    assert gallery.people(ids=[gallery.person("Zoë").id, "nobody"]) == [gallery.person("Zoë")]


def test_entries_are_found_newest_first_and_checked(gallery, folder):
    gallery.note("consent", name="Ada")
    gallery.note("grant", "issued", name="Nobody", resource="lab")

    def found(**query):
        return [(entry.event, entry.person) for entry in gallery.find_audit(**query)]

    assert found(name="Ada") == [("consent", "Ada"), ("allow", "Ada"), ("enroll", "Ada")]
    assert found(resource="lab", limit=2) == [("grant", None), ("allow", "Bob")]
    assert found(event="enroll", before=3) == [("enroll", "Ada")]
    assert found(outcome="issued", until=datetime.now(UTC) + timedelta(1)) == [("grant", None)]
    assert found(since=datetime.now(UTC) + timedelta(1)) == []
    sql(folder, "authority", "UPDATE audit SET outcome = 'match' WHERE event = 'grant'")
    with pytest.raises(TamperedAuditError, match="entry 7 was altered"):
        found()


def test_a_companion_is_backed_up_with_its_key(gallery, tmp_path):
    notes = sa.Table("notes", sa.MetaData(), sa.Column("sealed", sa.LargeBinary))
    store = gallery.companion("notes", notes.metadata)
    with store.database.transaction() as connection:
        connection.execute(notes.insert(), {"sealed": store.key.seal(b"kept", b"")})
    gallery.backup(tmp_path / "backup", passphrase="long enough")
    with Gallery.restore(tmp_path / "backup", tmp_path / "new", passphrase="long enough") as new:
        store = new.companion("notes", notes.metadata)
        with store.database.transaction() as connection:
            assert store.key.unseal(connection.scalar(sa.select(notes)), b"", "notes") == b"kept"
