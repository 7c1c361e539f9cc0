"""Refresh and repair, without storage."""

import os
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veilface import ProtocolError
from veilface.vaults.shared import ring
from veilface.vaults.shared.refresh import agree_terms, mask
from veilface.vaults.shared.repair import assemble, donate
from veilface.wire.local import run_locally

RECORDS = np.frombuffer(os.urandom(16 * 50), "V16")


@st.composite
def sharings(draw):
    f, width = draw(st.integers(1, 3)), 4 * draw(st.integers(1, 9))
    nodes = draw(st.lists(st.integers(1, 15), min_size=2 * f + 1, max_size=2 * f + 2, unique=True))
    secret = np.random.default_rng(nodes).integers(2**16, size=(width, 50), dtype=np.uint16)
    return f, secret, ring.deal(secret, f, nodes)


@given(sharings())
def test_a_refresh_keeps_the_secret_and_spoils_old_shares(sharing):
    f, secret, old = sharing
    terms = run_locally({node: agree_terms(node, tuple(old), f, b"context") for node in old})
    new = {node: old[node] + mask(terms[node], RECORDS, len(secret)) for node in old}
    for first, *rest in combinations(old, f + 1):
        others = {node: new[node] for node in rest}
        assert (ring.interpolate({first: new[first], **others}) == secret).all()
        assert (ring.interpolate({first: old[first], **others}) == secret).mean() < 0.1
        assert (
            ring.interpolate({first: new[first]} | dict([*others.items()][1:])) == secret
        ).mean() < 0.1
    moved = mask(terms[first], RECORDS[::-1].copy(), len(secret))
    assert (moved[:, ::-1] == new[first] - old[first]).all()


def test_nodes_that_disagree_about_a_refresh_stop():
    with pytest.raises(ProtocolError, match="disagree"):
        run_locally({n: agree_terms(n, (1, 2, 3), 1, b"x" * (n == 2)) for n in (1, 2, 3)})


@given(sharings())
def test_repair_gives_a_node_its_share_and_no_donor_s(sharing):
    f, _, shares = sharing
    target, *others = shares
    donors = tuple(others[: f + 1])
    pieces = run_locally({n: donate(n, donors, target, shares[n], b"") for n in donors})
    assert (assemble([*pieces.values()]) == shares[target]).all()
    for node, piece in pieces.items():
        bare = ring.times(ring.lagrange(donors, node, at=target), shares[node])
        assert (piece[:, :-1] == bare).mean() < 0.1


def test_repair_refuses_id_0_and_donors_that_disagree():
    shares = ring.deal(np.ones((8, 5), np.uint16), 1, (1, 2))
    with pytest.raises(ProtocolError, match="1 to 15"):
        run_locally({n: donate(n, (1, 2), 0, shares[n], b"") for n in (1, 2)})
    pieces = run_locally({n: donate(n, (1, 2), 3, shares[n], bytes([n])) for n in (1, 2)})
    with pytest.raises(ProtocolError, match="disagree"):
        assemble([*pieces.values()])
