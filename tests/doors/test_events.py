"""Webhooks, checked by the `standardwebhooks` package, and the queue behind them."""

import json
import ssl
import subprocess
import sys
import time

import pytest
import standardwebhooks
from msgspec.structs import replace

from tests.doors.peers import PATIENCE, Receiver, free_port, lines, needs_program, running, until
from tests.support.command import veilface
from tests.support.data import people
from tests.support.serving import admin_of, served
from tests.support.stores import all_bytes, sql
from tests.test_docs import blocks
from veilface import InvalidInputError
from veilface.service.events import outbox as outbox_module
from veilface.service.events.destination import DeliveryError
from veilface.service.events.event import Event, Kind
from veilface.service.events.outbox import Outbox
from veilface.service.events.webhook import Webhook
from veilface.service.signin import SignIn

ADA, STRANGER = people()[0][4], people()[2][4]


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening


def heard(receiver, hook):
    event = standardwebhooks.Webhook(hook.secret).verify(*receiver.next())
    return event["type"], event["data"]


def test_each_decision_arrives_signed_and_grants_only_where_wanted(staff, receiver):
    Outbox(staff).add(hook := Webhook(url=receiver.url, grants_for=("lab",)))
    with SignIn(staff) as signin:
        outcome = signin.still("desk", ADA, resource="lab", attended=True)
        kind, data = heard(receiver, hook)
        assert (kind, data["person"], data["station"]) == ("face.granted", "Ada", "desk")
        assert (data["grant"], data["person_id"]) == (outcome.grant.token, outcome.person_id)
        assert signin.still("desk", ADA, attended=True).grant
        kind, data = heard(receiver, hook)
        assert (kind, data["grant"]) == ("face.granted", None)
        signin.still("desk", ADA, resource="lab")
        assert heard(receiver, hook)[0] == "face.recognised"
        signin.abandon("desk", signin.begin("desk").token)
        assert heard(receiver, hook)[0] == "face.undecided"
        signin.still("desk", STRANGER, name="Ada")
    kind, data = heard(receiver, hook)  # Closing delivered it.
    assert (kind, data["reason"], data["person"]) == ("face.refused", "no_match", None)
    assert Outbox(staff).destinations()[0].waiting == 0


def test_the_service_delivers_too(staff, folder, receiver):
    Outbox(staff).add(hook := Webhook(url=receiver.url))
    with served(folder) as server, admin_of(server) as api:
        api.post("/v1/verify?name=Ada", content=ADA.read_bytes()).raise_for_status()
        kind, data = heard(receiver, hook)
    assert (kind, data["person"]) == ("face.recognised", "Ada")


def test_a_stuck_receiver_holds_up_neither_decisions_nor_other_receivers(
    staff, receiver, monkeypatch
):
    monkeypatch.setattr("veilface.service.events.webhook.TIMEOUT", 20)
    with Receiver() as stuck, SignIn(staff) as signin:
        stuck.awake.clear()
        outbox = Outbox(staff)
        ids = [outbox.add(Webhook(url=url)) for url in (stuck.url, receiver.url)]
        for _ in range(3):
            assert signin.still("desk", ADA)
            receiver.next()
        stuck.next()
        (listed,) = (entry for entry in outbox.destinations() if entry.id == ids[0])
        assert (listed.waiting, listed.problem) == (3, None)  # Its first has not even timed out.
        stuck.awake.set()


@pytest.mark.parametrize("status", [302, 500])
def test_a_failed_delivery_is_tried_again_under_the_same_id(staff, receiver, status, caplog):
    receiver.status = status
    Outbox(staff).add(Webhook(url=receiver.url))
    with SignIn(staff) as signin:
        signin.still("desk", ADA)
        first = receiver.next()[1]
        receiver.status = 200
        assert receiver.next()[1]["webhook-id"] == first["webhook-id"]
    assert f"answered {status}" in caplog.text
    assert "s3cret" not in caplog.text


def test_events_outlive_a_restart_but_their_grants_and_erased_names_do_not(staff, folder):
    port, outbox = free_port(), Outbox(staff)
    outbox.add(hook := Webhook(url=f"http://127.0.0.1:{port}/s3cret", grants_for=("lab",)))
    with SignIn(staff, grant_seconds=3) as signin:
        grant = signin.still("desk", ADA, resource="lab", attended=True).grant
        signin.still("desk", people()[1][4])
        until(lambda: sql(folder, "events", "SELECT count(grant) FROM waiting") == [(0,)])
    assert "refused" in outbox.destinations()[0].problem
    staff.forget("Bob")
    for secret in (grant.token, hook.secret, "s3cret"):
        assert secret.encode() not in all_bytes(folder)
    with Receiver(port) as receiver, SignIn(staff):
        late = dict(heard(receiver, hook) for _ in range(2))
    assert (late["face.expired"]["person"], late["face.expired"]["grant"]) == ("Ada", None)
    assert late["face.recognised"]["person"] is None


def test_a_grant_that_expires_while_connecting_is_not_sent(receiver, monkeypatch):
    left = iter([1, 0])
    monkeypatch.setattr(Event, "seconds_left", lambda _: next(left))
    with pytest.raises(DeliveryError, match="expired"):
        Webhook(url=receiver.url).send(Event(kind=Kind.GRANTED, grant="token"))
    assert receiver.next()[0] == b""


def test_the_queue_is_bounded_leased_and_puts_grants_first(staff, monkeypatch):
    monkeypatch.setattr(outbox_module, "MAX_WAITING", 3)
    outbox, now = Outbox(staff), time.time()
    id_ = outbox.add(Webhook(url="http://127.0.0.1:9", grants_for=("lab",)))
    for reason in "abc":
        outbox.post(Event(kind=Kind.REFUSED, reason=reason))
    granted = Event(kind=Kind.GRANTED, reason="d", resource="lab", grant="g", expires=int(now) + 15)
    outbox.post(replace(granted, person="Ada", person_id=staff.person("Ada").id))
    staff.deny("Ada", "lab")
    taken = [outbox.take(id_).event for _ in range(3)]
    assert [event.reason for event in taken] == ["d", "b", "c"]
    assert (taken[0].kind, taken[0].grant, outbox.take(id_)) == ("expired", None, None)
    monkeypatch.setattr(time, "time", lambda: now + 60)  # Whoever took them has died.
    assert outbox.due() == [id_]
    monkeypatch.setattr(time, "time", lambda: now + 25 * 3600)
    assert (outbox.due(), outbox.destinations()[0].waiting) == ([], 0)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "localhost:80",
        "file:///etc/passwd",
        "http://",
        "http://[::1",
        "http://a..b/",
        "http://127.0.0.1:99999/s3cret",
        "http://127.0.0.1/a\r\nb: s3cret",
        "http://me:s3cret@127.0.0.1/",
        "http://127.0.0.1/" + "a" * 2000,
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(url):
    with pytest.raises(InvalidInputError) as raised:
        Webhook(url=url)
    assert "s3cret" not in str(raised.value)


@needs_program("openssl")
def test_tls_is_checked(certificate):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(*certificate)
    with Receiver(tls=tls) as receiver:
        with pytest.raises(DeliveryError, match="CERTIFICATE_VERIFY_FAILED"):
            Webhook(url=receiver.url).send(Event(kind=Kind.TEST))
        Webhook(url=receiver.url, ca=certificate[0].read_text()).send(Event(kind=Kind.TEST))
        assert json.loads(receiver.next()[0])["type"] == "face.test"
        with pytest.raises(InvalidInputError, match="no certificate"):
            Webhook(url=receiver.url, ca="")


def test_the_documented_recipe(vector_gallery, folder, monkeypatch):
    monkeypatch.setenv("VEILFACE_GALLERY", str(folder))
    port = str(free_port())
    adding = ("events", "webhook", f"http://127.0.0.1:{port}/s3cret", "--grants-for", "lab")
    (added,) = veilface(*adding, "--json").records
    assert "already" in veilface(*adding).err
    assert veilface("events", "test").status == 2
    monkeypatch.setenv("WEBHOOK_SECRET", added["secret"])
    script = blocks("docs/webhooks.md", "python")[0].replace("8099", port)
    with running(sys.executable, "-uc", script, stdout=subprocess.PIPE) as process:
        until(lambda: veilface("events", "test", "--for", "lab").status == 0)
        assert lines(process.stdout).get(timeout=PATIENCE) == b"face.test lab None\n"
        with pytest.raises(DeliveryError, match="401"):
            Webhook(url=adding[2]).send(Event(kind=Kind.TEST))
    listing = veilface("events", "list").out
    assert (added["id"] in listing, "s3cret" in listing) == (True, False)
    assert veilface("events", "remove", added["id"]).status == 0
    assert veilface("events", "list", "--json").records == []
