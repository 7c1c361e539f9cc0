import json
import re
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.doors.peers import Receiver, free_port, mosquitto, needs_program, subscribed, until
from tests.support.command import veilface
from tests.support.data import people
from tests.support.stores import all_bytes
from veilface import InvalidInputError
from veilface.service.events.destination import DeliveryError
from veilface.service.events.event import Event, Kind
from veilface.service.events.mqtt import Broker, level
from veilface.service.events.outbox import Outbox
from veilface.service.signin import SignIn

ADA, DOOR = people()[0][4], "Süd/+ door #1"
with_mosquitto = needs_program("mosquitto")


@pytest.fixture
def port():
    return free_port()


@given(st.text(min_size=1), st.text(min_size=1))
def test_each_resource_has_a_plain_level_of_its_own(one, other):
    assert re.fullmatch("[a-z0-9_-]{1,64}", level(one))
    assert (level(one) == level(other)) == (one == other)
    assert level(one) not in (level(None), level(f"{one}!"), level(f"{level(one)}_"))


@with_mosquitto
def test_home_assistant_is_told_where_events_come_and_nothing_else_is_retained(
    staff, folder, tmp_path, port
):
    staff.allow("Ada", DOOR)
    with mosquitto(tmp_path, port) as url, SignIn(staff) as signin:
        adding = ("events", "mqtt", url, "--grants-for", DOOR, "--gallery", folder, "--json")
        assert veilface(*adding).records[0]["topics"]["lab"] == "veilface/lab/event"
        with subscribed(port, "homeassistant/event/+/+/config") as message:
            configs = [json.loads(message().payload) for _ in range(2)]
        (config,) = (config for config in configs if config["device"]["name"] == DOOR)
        with subscribed(port, config["state_topic"], "veilface/+/grant") as message:
            outcome = signin.still("desk", ADA, resource=DOOR, attended=True)
            grant, event = message(), json.loads(message().payload)
        assert signin.grants.redeem(grant.payload.decode(), DOOR) == outcome.grant
        assert event["event_type"] == "granted"
        assert "granted" in config["event_types"]
        assert (event["person"], event["resource"], "grant" in event) == ("Ada", DOOR, False)
        with subscribed(port, "veilface/#") as message:
            Broker(url=url).send(Event(kind=Kind.TEST))
            assert json.loads(message().payload)["event_type"] == "test"


@with_mosquitto
def test_the_broker_drops_an_expired_grant_that_it_queued(tmp_path, port):
    with mosquitto(tmp_path, port) as url:
        with subscribed(port, "veilface/#", session="relay"):
            pass
        granted = Event(kind=Kind.GRANTED, grant="token", expires=int(time.time()) + 5)
        for event in (granted, Event(kind=Kind.REFUSED)):
            Broker(url=url).send(event)
        time.sleep(granted.expires - time.time())
        with subscribed(port, "veilface/#", session="relay") as message:
            assert b'"refused"' in message().payload


@with_mosquitto
def test_events_wait_for_a_broker_that_is_down(staff, tmp_path, port):
    outbox = Outbox(staff)
    outbox.add(Broker(url=f"mqtt://127.0.0.1:{port}", grants_for=("lab",), discovery=None))
    with SignIn(staff, grant_seconds=3) as signin:
        grant = signin.still("desk", ADA, resource="lab", attended=True).grant
        until(lambda: outbox.destinations()[0].problem)
    until(lambda: time.time() > grant.expires)
    with mosquitto(tmp_path, port), subscribed(port, "#") as message, SignIn(staff):
        assert json.loads(message().payload)["event_type"] == "expired"


@with_mosquitto
@needs_program("openssl")
def test_passwords_permissions_and_tls(vector_gallery, folder, tmp_path, port, certificate):
    users, rules, url = tmp_path / "users", tmp_path / "rules", f"mqtts://door@127.0.0.1:{port}"
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "door", "s3cret/@"], check=True)
    rules.write_text("user door\ntopic write veilface/#\n")
    settings = f"certfile {certificate[0]}\nkeyfile {certificate[1]}\n"
    ca, event = certificate[0].read_text(), Event(kind=Kind.TEST)
    with mosquitto(tmp_path, port, f"{settings}password_file {users}\nacl_file {rules}"):
        for options, problem in (
            ({"password": "s3cret/@"}, "CERTIFICATE_VERIFY_FAILED"),
            ({"password": "wrong", "ca": ca}, "refused the connection: Not authorized"),
            ({"password": "s3cret/@", "ca": ca}, "refused homeassistant/.*: Not authorized"),
        ):
            with pytest.raises(DeliveryError, match=problem):
                Broker(url=url, **options).send(event)
        Broker(url=url.replace("@", ":s3cret%2F%40@"), ca=ca, discovery=None).send(event)
        adding = ("events", "mqtt", url, "--ca", certificate[0], "--discovery", "off")
        assert veilface(*adding, VEILFACE_GALLERY=folder).status == 2
        added = veilface(*adding, VEILFACE_GALLERY=folder, VEILFACE_MQTT_PASSWORD="s3cret/@")
        assert added.status == veilface("events", "test", VEILFACE_GALLERY=folder).status == 0
    assert b"s3cret" not in all_bytes(folder)


def test_what_is_no_broker_is_refused():
    for options in ({"prefix": "a/#"}, {"discovery": ""}, {"url": "mqtt://me:1/s3cret@127.0.0.1"}):
        with pytest.raises(InvalidInputError):
            Broker(**{"url": "mqtt://127.0.0.1"} | options)
    assert repr(Broker(url="mqtt://me:s3cret@127.0.0.1:1")) == "mqtt://127.0.0.1:1"
    with Receiver() as web, pytest.raises(DeliveryError, match="MQTT 5"):
        Broker(url=f"mqtt://%0A@127.0.0.1:{web.server_port}").send(Event(kind=Kind.TEST))
