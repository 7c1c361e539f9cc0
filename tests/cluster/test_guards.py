"""What the nodes and the authority refuse, whoever has taken over which party."""

import os
import random
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec import structs

from tests.support.cluster import UNHURRIED, UNLIMITED, running
from tests.support.quorum import at_cosine, unit_vectors
from veilface import ForbiddenError, Gallery, InvalidInputError, ProtocolError, UnavailableError
from veilface.authority.desk import Desk
from veilface.authority.history import History
from veilface.cluster.membership.cards import NodeCard
from veilface.cluster.membership.charter import OperatorKey, sign, vouch
from veilface.cluster.membership.party import Party
from veilface.cluster.network import Gossip, Network
from veilface.cluster.node.desk import NodeDesk
from veilface.cluster.node.parcels import Parcel
from veilface.core.epochs import next_epoch
from veilface.core.errors import RateLimitedError
from veilface.core.offers import Receipt
from veilface.core.policy import Purpose
from veilface.core.tickets import EMPTY_GALLERY, NO_PLACES, Ticket, Version, random_id
from veilface.vaults.shared.intake import split
from veilface.vaults.shared.matching import join
from veilface.vaults.shared.quantising import quantise
from veilface.wire import codec, sockets, tls
from veilface.wire.link import Greeting, Link
from veilface.wire.post import Post
from veilface.wire.sockets import Address

V = unit_vectors(0, 300)
QUORUM = (1, 2, 3)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    policy = replace(UNLIMITED, identify=0.7)
    with running(tmp_path_factory.mktemp("guards") / "gallery", policy=policy, delay=0) as cluster:
        with Gallery.open(cluster.folder) as gallery:
            gallery.enroll_vectors(["Ada Lovelace"], V[:1], allow=["lab", "roof"])
            gallery.enroll_vectors(map(str, range(1, 200)), V[1:200])
        yield cluster


@pytest.fixture
def gallery(cluster):
    """Every test ends with the cluster still serving."""
    cluster.wait_until_sound()
    with Gallery.open(cluster.folder) as gallery:
        yield gallery
        assert gallery.identify_vector(V[1]).person == "1"


@pytest.fixture
def edge(cluster, gallery):
    with closing(Network(Party.open(cluster.folder))) as network:
        yield network


@pytest.fixture
def authority(cluster, gallery):
    with cluster.acting_as("authority") as network:
        network.state = network.node(1).call(NodeDesk.report, None).state
        yield network


def leave(edge, vector, purpose=Purpose.IDENTIFY, quorum=QUORUM, resource=None):
    parcel, shares = random_id(), split(quantise(vector[None]), 3)
    for node, share in zip(QUORUM, shares, strict=True):
        edge.node(node).call(NodeDesk.leave, Parcel(parcel, quorum, resource, {purpose: share}, {}))
    return parcel


def match(authority, parcel, purpose=Purpose.IDENTIFY, slots=None, epochs=None, others=None):
    """`epochs` and `others` tell some nodes of another epoch, or of other candidates."""
    version, epoch = authority.state
    ticket = Ticket(purpose, version, slots)

    def ask(link):
        own = replace(ticket, candidates=(others or {}).get(link.node, slots))
        return link.call(
            NodeDesk.match, "operator", parcel, own, (epochs or {}).get(link.node, epoch)
        )

    return join(authority.all_of(QUORUM, ask)).tolist()


def test_the_authority_cannot_change_the_cluster_file(authority, gallery):
    charter, key = authority.charter, Ed25519PrivateKey.generate()
    public = key.public_key().public_bytes_raw()
    node = NodeCard(5, "127.0.0.1:1", certificate=tls.new_identity()[0])
    lax = replace(charter.settings, policy=replace(charter.settings.policy, identify=0.01))
    for change in ({"members": (*charter.members, node)}, {"settings": lax}):
        changed = structs.replace(charter, serial=charter.serial + 1, **change)
        for operators in (
            charter.operators,
            (OperatorKey(public, b""),),
            (*charter.operators, vouch(charter.cluster, key, public)),
        ):
            forged = sign(structs.replace(changed, operators=operators), key)
            with pytest.raises(ForbiddenError, match="signed"):
                authority.node(1).call(Gossip.receive, forged)
    assert authority.node(1).call(NodeDesk.report, None).serial == charter.serial
    with pytest.raises(UnavailableError, match="no node 5"):
        authority.node(1).call(
            NodeDesk.prepare_refresh, random_id(), (1, 2, 5), authority.state, next_epoch()
        )


def test_the_authority_cannot_pose_as_an_edge_or_a_node(authority):
    with pytest.raises(ForbiddenError):
        leave(authority, V[0])
    with pytest.raises(ProtocolError, match="no such shares"):
        match(authority, random_id())
    for call, arguments in [
        (NodeDesk.donate, (random_id(), (1, 2), authority.state, NO_PLACES)),
        (Post.deliver, (random_id(), [])),
    ]:
        with pytest.raises(ForbiddenError):
            authority.node(1).call(call, *arguments)


def test_nobody_is_repaired_as_id_0(cluster, authority):
    with pytest.raises(InvalidInputError, match="1 to 15"):
        NodeCard(0, "127.0.0.1:1", certificate=tls.new_identity()[0])
    with cluster.acting_as("node-4") as node:
        for donors, words in [
            ((0, 1), "no node 0"),
            ((1,), "2 different"),
            ((1, 1), "2 different"),
            ((1, 4), "own donor"),
        ]:
            with pytest.raises(UnavailableError, match=words):
                node.node(1).call(NodeDesk.donate, random_id(), donors, authority.state, NO_PLACES)


def test_a_node_cannot_erase_anybody_or_move_the_epoch(cluster, authority):
    version, epoch = authority.state
    everybody = authority.node(4).call(NodeDesk.holdings, epoch)
    assert len(everybody) == 200
    with cluster.acting_as("node-4") as node:
        for claimed in (version, EMPTY_GALLERY, Version(version.number + 1, version.id)):
            with pytest.raises(ForbiddenError, match="restored"):
                node.ask_authority(History.honour_erasure, claimed, everybody)
            with pytest.raises(ForbiddenError, match="restored"):
                node.ask_authority(History.honour_refresh, claimed, next_epoch())


def test_the_authority_cannot_lower_the_threshold(edge, authority):
    near, ada = at_cosine(V[0], 0.6), np.array([0])
    assert match(authority, leave(edge, near, Purpose.VERIFY), Purpose.VERIFY, ada) == [0]
    assert match(authority, leave(edge, near), slots=ada) == []
    with pytest.raises(ProtocolError, match="another purpose"):
        match(authority, leave(edge, near), Purpose.VERIFY, ada)
    with pytest.raises(ProtocolError, match="one person"):
        match(authority, leave(edge, near, Purpose.VERIFY), Purpose.VERIFY)


def test_a_replay_is_refused(edge, authority):
    parcel = leave(edge, V[5])
    assert edge.ask_authority(Desk.identify, Receipt(parcel, QUORUM, False), None).person == "5"
    with pytest.raises(ProtocolError, match="used before"):
        edge.ask_authority(Desk.identify, Receipt(parcel, QUORUM, False), None)
    with pytest.raises(ProtocolError, match="used before"):
        match(authority, parcel)
    with pytest.raises(ProtocolError, match="sent before"):
        edge.node(1).call(NodeDesk.leave, Parcel(parcel, QUORUM, None, {Purpose.IDENTIFY: b""}, {}))


def test_a_node_with_another_view_causes_a_refusal(edge, authority):
    for stranger in V[200:220]:
        with pytest.raises(ProtocolError, match="disagree"):
            match(
                authority,
                leave(edge, stranger),
                slots=np.arange(100),
                others={2: np.arange(1, 101)},
            )
    with pytest.raises(ProtocolError, match="not up to date"):
        match(authority, leave(edge, V[0]), epochs={3: next_epoch()})
    for quorum in [(1, 2), (1, 1, 2), (2, 3, 4), (1, 2, 3, 4), (0, 1, 2)]:
        with pytest.raises(UnavailableError):
            leave(edge, V[0], quorum=quorum)


def test_edges_have_only_their_own_rights(cluster, gallery):
    with Gallery.open(cluster.add_edge("door", resources=("lab",))) as door:
        assert door.verify_vector("Ada Lovelace", V[0], resource="lab")
        assert door.at("posing").identify_vector(V[0], resource="lab")
        assert [entry.edge for entry in gallery.audit(last=2)] == ["door", "door"]
        assert (door.person("Ada Lovelace").allow, door.person("1")) == (("lab",), None)
        for forbidden in (
            lambda: door.identify_vector(V[0]),
            lambda: door.verify_vector("Ada Lovelace", V[0], resource="roof"),
            lambda: door.enroll_vectors(["Eve"], V[250:251]),
            lambda: door.allow("1", "lab"),
            lambda: door.forget("1"),
            lambda: door.unlock("1"),
            lambda: door.set_policy(UNLIMITED),
            door.people,
            door.audit,
            door.status,
        ):
            with pytest.raises(ForbiddenError):
                forbidden()
        network = door._site.network
        parcel = leave(network, V[0], resource="lab")
        with pytest.raises(ForbiddenError, match="for roof"):
            network.ask_authority(Desk.identify, Receipt(parcel, QUORUM, False), "roof")
        with pytest.raises(ForbiddenError):
            leave(network, V[0], Purpose.SCREEN, resource="lab")
        with pytest.raises(ForbiddenError):
            network.ask_authority(History.honour_refresh, EMPTY_GALLERY, next_epoch())
        with pytest.raises(ForbiddenError):
            network.node(1).call(NodeDesk.settle, False)
        with cluster.admin() as admin:
            admin.operator.remove("edge door")
        with pytest.raises((ForbiddenError, UnavailableError), match="key"):
            door.identify_vector(V[0], resource="lab")
    with Gallery.open(cluster.add_edge("clerk", admin=True)) as clerk:
        assert len(clerk.people()) == 200
        with pytest.raises(ForbiddenError, match="authenticate"):
            clerk.identify_vector(V[0], resource="lab")
        with pytest.raises(ForbiddenError, match="operator's key"):
            clerk.set_policy(UNLIMITED)


def test_the_authority_and_the_nodes_each_limit_an_edge(cluster, gallery):
    policy = gallery.policy()
    with Gallery.open(cluster.add_edge("eager", anywhere=True)) as eager:
        gallery.set_policy(replace(policy, misses_per_minute=3, answers_per_minute=6))
        reasons = [eager.identify_vector(V[n]).reason for n in (250, 0, 251, 252, 0, 0)]
        assert reasons == ["no_match", "match", "no_match", "no_match", "locked", "locked"]
        with pytest.raises(RateLimitedError, match="6 times a minute"):
            eager.identify_vector(V[0])
        gallery.set_policy(policy)


def test_nothing_readable_is_on_the_wire(cluster, gallery):
    seen = []
    for relay in cluster.relays.values():
        relay.seen = seen
    assert gallery.verify_vector("Ada Lovelace", V[0])
    for relay in cluster.relays.values():
        relay.seen = None
    assert len(traffic := b"".join(seen)) > 20_000
    assert not [word for word in (b"Lovelace", b"verify", b"deliver") if word in traffic]


@pytest.mark.parametrize("server", [0, 1], ids=["authority", "node"])
def test_strangers_are_turned_away(edge, tmp_path, server):
    link = edge.servers()[server]
    (tmp_path / "key").write_bytes(tls.new_identity()[1])
    pinned = [card.certificate for card in edge.charter.members]
    unknown = tls.context(tmp_path / "key", pinned, server=False)
    nameless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    nameless.check_hostname, nameless.verify_mode = False, ssl.CERT_NONE
    outdated = tls.context(edge.party.identity(edge.own), pinned, server=False)
    outdated.minimum_version = outdated.maximum_version = ssl.TLSVersion.TLSv1_2

    def ping(context):
        with socket.create_connection(link.address, 10) as raw, context.wrap_socket(raw) as line:
            sockets.send(line, codec.request(Greeting.ping, ()))
            return line.version(), codec.read_reply(Greeting.ping, sockets.receive(line, 99))

    for context in (unknown, nameless, outdated):
        with pytest.raises((ssl.SSLError, ConnectionError)):
            ping(context)
    own = edge.party.identity(edge.own)
    assert ping(tls.context(own, pinned, server=False)) == ("TLSv1.3", None)
    with pytest.raises(ssl.SSLCertVerificationError):  # One party cannot stand in for another.
        ping(tls.context(own, [edge.charter.nodes[2].certificate], server=False))


@pytest.mark.parametrize("server", [0, 1], ids=["authority", "node"])
def test_bad_messages_are_refused(edge, server):
    link, ping = edge.servers()[server], codec.request(Greeting.ping, ())

    def framed(body):
        return codec.HEADER.pack(codec.VERSION, len(body)) + body

    def answer(data):
        with link.connection() as line:
            sockets.send(line, data)
            codec.read_reply(Greeting.ping, sockets.receive(line, 9999))

    for data, words in [
        (b"\2" + ping[1:], "wire version 2"),
        (codec.HEADER.pack(codec.VERSION, 2**32 - 1), "over the limit"),
        (framed(ping[5:-1]), "malformed"),
        (framed(b"\x94\xa4ping" + b"\x91" * 200_000), "malformed"),
        (framed(msgspec.msgpack.encode(["ping", [1], None, True])), "malformed"),
        (framed(msgspec.msgpack.encode(["__init__", [], None, True])), "nobody may"),
        *((framed(random.Random(seed).randbytes(60)), "malformed") for seed in range(20)),
    ]:
        with pytest.raises((ProtocolError, ForbiddenError), match=words):
            answer(data)
    with link.connection() as line:
        sockets.send(line, ping[:-2])
        link.call(Greeting.ping)  # Half a message holds nobody else up.
        line.shutdown(socket.SHUT_RDWR)
    with socket.create_connection(link.address, 10) as raw, suppress(ConnectionError):
        raw.sendall(os.urandom(5000))
        assert len(raw.recv(99)) < 20  # An alert at most.


def test_a_refused_key_is_named_however_late_the_call_is_sent(tmp_path):
    certificates = {}
    for party in ("server", "friend", "stranger"):
        certificates[party], identity = tls.new_identity()
        (tmp_path / party).write_bytes(identity)
    trusting = tls.context(tmp_path / "server", [certificates["friend"]], server=True)
    calling = tls.context(tmp_path / "stranger", [certificates["server"]], server=False)

    def refuse():
        with pytest.raises(ssl.SSLError):
            trusting.wrap_socket(listener.accept()[0], server_side=True)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        link = Link("the server", None, Address(*listener.getsockname()), calling, UNHURRIED)
        refusal = pool.submit(refuse)
        with link.connection() as connection:
            refusal.result()
            with pytest.raises(UnavailableError, match="does not accept"):
                link.exchange(connection, Greeting.ping)
