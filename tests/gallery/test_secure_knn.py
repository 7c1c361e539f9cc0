"""The edge paper's scheme on an embedded gallery's nodes."""

from dataclasses import replace

import pytest

from tests.support.data import people
from tests.support.quorum import at_cosine, unit_vectors
from tests.support.stores import sql
from veilface import DuplicateFaceError, Gallery, InvalidInputError, UnavailableError

V = unit_vectors(0, 1100)


@pytest.fixture
def gallery(folder):
    with Gallery.create(folder, method="secure-knn", dimensions=128, threshold=0.5) as gallery:
        yield gallery


def test_photos_are_enrolled_and_matched(folder):
    with Gallery.create(folder, method="secure-knn") as gallery:
        gallery.enroll("Ada", people()[0][:3])
        with pytest.raises(DuplicateFaceError):
            gallery.enroll("Bob", people()[0][3:5])
        assert gallery.identify(people()[0][5]).person == "Ada"
        assert not gallery.verify("Ada", people()[1][0])
        assert "any one of 3 nodes" in gallery.status().summary


def test_it_decides_at_the_threshold_in_every_process(gallery, folder):
    assert not gallery.identify_vector(V[0])
    with Gallery.open(folder) as other:
        other.enroll_vectors(map(str, range(1100)), V)
    assert gallery.verify_vector("7", at_cosine(V[7], 0.505))
    assert not gallery.verify_vector("7", at_cosine(V[7], 0.495))
    gallery.forget("7")
    gallery.enroll_vectors(["heir"], -V[7:8])
    found = [gallery.identify_vector(vector).person for vector in (V[7], -V[7], V[1099])]
    assert found == [None, "heir", "1099"]
    stores = [gallery._site.holders._open[node].store for node in (1, 2, 3)]
    assert len({(s.keeper.seed(), s.read(0).shares.tobytes()) for s in stores}) == 1


def test_a_match_releases_the_encrypted_permission_vector(gallery):
    gallery.enroll_vectors(["Ada", "Bob"], V[:2], allow=["laboratory", "roof"])
    gallery.deny("Ada", "roof")
    ada, bob = gallery.identify_vector(V[0]), gallery.verify_vector("Bob", V[1])
    assert b"laboratory" not in ada.permissions
    assert [gallery.permissions(d) for d in (ada, bob)] == [("laboratory",), ("laboratory", "roof")]
    for decision in (replace(ada, permissions=bob.permissions), gallery.identify_vector(V[2])):
        with pytest.raises(InvalidInputError, match="permission vector"):
            gallery.permissions(decision)


def test_a_node_that_lost_the_key_refuses(gallery, folder):
    gallery.enroll_vectors(["Ada"], V[:1])
    sql(folder, "node-2", "DELETE FROM facts WHERE name = 'seed'")
    with pytest.raises(UnavailableError):
        gallery.identify_vector(V[0])
