"""A gallery that spans several of a node's segments, and so is searched on all cores."""

import pytest

from tests.support.quorum import unit_vectors
from veilface import Gallery
from veilface.node.shelf import _SEGMENT
from veilface.node.store import BLOCK

COUNT = 3 * _SEGMENT + 2
EDGES = [0, BLOCK - 1, BLOCK, _SEGMENT - 1, _SEGMENT, 2 * _SEGMENT + BLOCK, COUNT - 3, COUNT - 1]


@pytest.mark.parametrize("method", ["shared", "secure-knn"])
def test_people_at_the_edges_of_blocks_and_segments_are_found(folder, method):
    vectors, names = unit_vectors(0, COUNT + 1), [*map(str, range(COUNT))]

    def found(number, **options):
        return gallery.identify_vector(vectors[number], **options).person

    with Gallery.create(folder, method=method, dimensions=128, threshold=0.6) as gallery:
        gallery.enroll_vectors(names[:-1], vectors[: COUNT - 1], allow="most")
        gallery.enroll_vectors(names[-1:], vectors[-2:-1])
        for number in EDGES:
            gallery.allow(names[number], "few")
        for number in EDGES:
            assert found(number) == found(number, resource="few") == names[number]
        assert [found(n, resource="most") for n in EDGES] == [*map(str, EDGES[:-1]), None]
        assert found(COUNT) is None

        for number in (_SEGMENT, COUNT - 2, COUNT - 1):  # The last segment is left empty.
            gallery.forget(names[number])
            assert found(number) is None
        assert found(COUNT - 3) == names[COUNT - 3]
