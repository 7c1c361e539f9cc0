"""The parsers: wire messages, cards, the cluster file and addresses."""

import json
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilface import ForbiddenError, InvalidInputError, ProtocolError, VeilfaceError
from veilface.authority.desk import Desk, Waived
from veilface.authority.roster import Mode
from veilface.cluster.authority.rights import DESK_CALLS, UPKEEP_CALLS
from veilface.cluster.founding import found, join
from veilface.cluster.membership.cards import AuthorityCard, Card, NodeCard, from_json, to_json
from veilface.cluster.membership.charter import read_signed
from veilface.cluster.node.desk import NodeDesk
from veilface.cluster.node.parcels import Parcel
from veilface.cluster.serving import listening_address
from veilface.core.epochs import State
from veilface.core.offers import Receipt
from veilface.core.policy import Policy, Purpose
from veilface.core.settings import Settings
from veilface.core.tickets import EMPTY_GALLERY, PLACES, Ticket
from veilface.wire import codec
from veilface.wire.post import Post
from veilface.wire.sockets import Address
from veilface.wire.tls import new_identity

ID, STATE = bytes(16), State(EMPTY_GALLERY, bytes(16))
CALLS = [*DESK_CALLS, *UPKEEP_CALLS, Post.deliver]
CALLS += [call for name, call in vars(NodeDesk).items() if not name.startswith("_")]
EXAMPLES = [
    (NodeDesk.match, ("door", ID, Ticket(Purpose.VERIFY, EMPTY_GALLERY, np.arange(3), ID), ID)),
    (NodeDesk.leave, (Parcel(ID, (1, 2, 3), "lab", {Purpose.ADD: b"abc"}, {0: b"de"}),)),
    (NodeDesk.donate, (ID, (1, 2), STATE, np.zeros(2, PLACES))),
    (Desk.enrol_face, (Receipt(ID, (1, 2, 3), False), "Ada", Mode.ADD, ["lab"], Waived())),
]
SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text()
VALUES = st.recursive(
    SCALARS | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)
SETTINGS = Settings("shared", 128, Policy(0.5, 0.5, 0.5), None)


def cards(nodes=(1, 2, 3)):
    return [
        AuthorityCard(("a:1",), certificate=new_identity()[0]),
        *(NodeCard(n, f"n:{at + 2}", certificate=new_identity()[0]) for at, n in enumerate(nodes)),
    ]


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    return found(tmp_path_factory.mktemp("operator"), cards(), lambda: SETTINGS)


def decode(call, frame):
    return codec.read_arguments(call, codec.read_request(frame[codec.HEADER.size :]))


@pytest.mark.parametrize(("call", "arguments"), EXAMPLES)
def test_a_call_arrives_as_it_was_sent(call, arguments):
    frame = codec.request(call, arguments)
    assert codec.request(call, decode(call, frame)) == frame
    assert list(map(type, decode(call, frame))) == list(map(type, arguments))
    for length in range(codec.HEADER.size, len(frame)):
        with pytest.raises(ProtocolError):
            decode(call, frame[:length])


@settings(max_examples=1500)
@given(st.sampled_from(EXAMPLES), st.lists(st.tuples(st.integers(5, 999), st.binary(max_size=3))))
def test_a_garbled_call_is_refused_or_well_formed(example, edits):
    call, arguments = example
    frame = bytearray(codec.request(call, arguments))
    for position, new in edits:
        at = 5 + position % (len(frame) - 4)
        frame[at : at + 1] = new
    with suppress(ProtocolError):
        assert list(map(type, decode(call, frame))) == list(map(type, arguments))


@settings(max_examples=500)
@given(st.sampled_from(CALLS), VALUES, st.binary())
def test_any_message_raises_only_our_errors(call, value, noise):
    for body in (
        noise,
        *map(msgspec.msgpack.encode, (["x", value, None, True], [None, value], [value, None])),
    ):
        with suppress(VeilfaceError):
            assert isinstance(codec.read_arguments(call, codec.read_request(body)), tuple)
        with suppress(VeilfaceError):
            codec.read_reply(call, body)


@pytest.mark.parametrize("slot", [-1, 1 << 40])
def test_a_wild_slot_is_refused(slot):
    places = np.array([(slot, ID)], PLACES)
    with pytest.raises(ProtocolError, match="out of range"):
        decode(NodeDesk.donate, codec.request(NodeDesk.donate, (ID, (1, 2), STATE, places)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_may_be_saved_by_any_shell_or_editor(signed, encoding):
    def resaved(data):
        text = json.dumps(json.loads(data), indent="\t", sort_keys=True)
        return text.replace("\n", "\r\n").encode(encoding)

    assert read_signed(resaved(signed)) == read_signed(signed)
    card = cards()[1]
    assert from_json(resaved(to_json(card)), Card, "a card") == card


@settings(max_examples=400)
@given(st.integers(0, 10**6), st.sampled_from(b'019aZ"{[]}-.,'))
def test_no_edit_of_the_cluster_file_goes_unnoticed(signed, position, new):
    edited = bytearray(signed)
    edited[position % len(edited)] = new
    with suppress(InvalidInputError, ForbiddenError):
        assert read_signed(bytes(edited)) == read_signed(signed)


@pytest.mark.parametrize(
    ("members", "options", "words"),
    [
        (lambda: cards((1, 2)), {}, "takes 3 nodes"),
        (lambda: cards((1, 2, 2, 3)), {}, "two cards for node 2"),
        (lambda: cards()[1:], {}, "authority"),
        (
            lambda: [*(c := cards()), NodeCard(4, "x:1", certificate=c[1].certificate)],
            {},
            "same key",
        ),
        (lambda: [*cards(), NodeCard(4, "a:1", certificate=new_identity()[0])], {}, "same address"),
        (cards, {"quorum": 1}, "3, 5 or 7"),
        (cards, {"quorum": 4}, "3, 5 or 7"),
    ],
)
def test_an_unsound_cluster_is_never_signed(folder, members, options, words):
    with pytest.raises(InvalidInputError, match=words):
        found(folder, members(), lambda: SETTINGS, **options)
    assert not (folder / "stores").exists()


def test_a_party_keeps_to_its_own_cluster(folder, signed):
    found(folder, cards(), lambda: SETTINGS)
    with pytest.raises(ForbiddenError, match="does not hold the key"):
        join(folder, signed)


@given(st.text("[]:.1a- \n/"))
def test_an_address_is_read_back_as_written(text):
    with suppress(InvalidInputError):
        assert Address.parse(str(Address.parse(text))) == Address.parse(text)


@pytest.mark.parametrize(
    ("published", "listen", "bound"),
    [
        ("node.example.org:7001", None, "127.0.0.1:7001"),
        ("192.0.2.1:7001", None, "127.0.0.1:7001"),
        ("127.0.0.2:7001", None, "127.0.0.2:7001"),
        ("node.example.org:7001", "0.0.0.0", "0.0.0.0:7001"),
        ("node.example.org:7001", "::", "[::]:7001"),
        ("node.example.org:7001", "localhost:9", "localhost:9"),
    ],
)
def test_servers_bind_to_loopback_unless_told(published, listen, bound):
    assert str(listening_address(published, listen)) == bound
