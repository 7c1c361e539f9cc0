"""MQTT 5, with Home Assistant's discovery.

Each delivery has a connection of its own. A client that reconnected would send again, at any later
time, whatever had not been acknowledged.
"""

import hashlib
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import ClassVar
from urllib.parse import unquote

import msgspec
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from veilface.core.errors import InvalidInputError
from veilface.service.events.destination import TIMEOUT, DeliveryError, Destination
from veilface.service.events.event import Event, Kind

_PREFIX = re.compile(r"[A-Za-z0-9_-]{1,64}")


def level(resource: str | None) -> str:
    """A resource's level in topics: its name if that is plain, and otherwise made plain."""
    if resource is None:
        return "_"
    plain = re.sub("[^a-z0-9]+", "-", resource.lower()).strip("-")[:40]
    if plain == resource:
        return plain
    return f"{plain}_{hashlib.sha256(resource.encode()).hexdigest()[:12]}"


class Broker(Destination, frozen=True, kw_only=True):
    SCHEMES: ClassVar = ("mqtt", "mqtts")

    password: str | None = None  # Instead of one in the address.
    prefix: str = "veilface"
    discovery: str | None = "homeassistant"  # Home Assistant's prefix.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(_PREFIX.fullmatch(p) for p in (self.prefix, self.discovery) if p is not None):
            raise InvalidInputError("a prefix has up to 64 letters, digits, dashes and underscores")
        if self.parts.path.strip("/") or self.parts.query or self.parts.fragment:
            raise InvalidInputError(
                "a broker's address ends after its port; topics are chosen with --prefix"
            )

    def topic(self, resource: str | None, what: str) -> str:
        return f"{self.prefix}/{level(resource)}/{what}"

    def announce(self, resources: Iterable[str]) -> None:
        """Home Assistant hears a resource's events only after it has been told of the resource."""
        with self._connected() as session:
            for resource in resources:
                self._announce(session, resource)

    def send(self, event: Event) -> None:
        """No event is retained, and the broker drops a `granted` one when its grant expires."""
        with self._connected() as session:
            # Anybody can be refused at a resource that they have made up.
            if event.resource is None or event.kind not in (Kind.REFUSED, Kind.UNDECIDED):
                self._announce(session, event.resource)
            event, expiry = event.as_of_now(), None
            if event.kind is Kind.GRANTED:
                expiry = Properties(PacketTypes.PUBLISH)  # type: ignore[no-untyped-call]
                expiry.MessageExpiryInterval = max(event.seconds_left(), 1)
            if event.grant:  # Apart, since Home Assistant records all that an event holds.
                topic = self.topic(event.resource, "grant")
                session.publish(topic, event.grant.encode(), properties=expiry)
            payload = msgspec.json.encode({"event_type": event.kind} | event.facts())
            session.publish(self.topic(event.resource, "event"), payload, properties=expiry)

    def _announce(self, session: "_Session", resource: str | None) -> None:
        if self.discovery is None:
            return
        device = f"{self.prefix}_{level(resource)}"
        config = {
            "name": "Face",
            "unique_id": f"{device}_face",
            "state_topic": self.topic(resource, "event"),
            "event_types": list(Kind),
            "icon": "mdi:face-recognition",
            "device": {"identifiers": [device], "name": resource or self.prefix},
            "origin": {"name": "veilface"},
        }
        topic = f"{self.discovery}/event/{self.prefix}/{level(resource)}/config"
        session.publish(topic, msgspec.json.encode(config), retain=True)

    @contextmanager
    def _connected(self) -> Iterator["_Session"]:
        parts, session = self.parts, _Session()
        if parts.username:
            password = self.password or (parts.password and unquote(parts.password))
            session.client.username_pw_set(unquote(parts.username), password)
        if self.secure:
            session.client.tls_set_context(self.tls)
        try:
            session.connect(parts.hostname or "", parts.port or (8883 if self.secure else 1883))
            yield session
        except OSError as error:
            raise DeliveryError(str(error)) from None
        finally:
            session.client.disconnect()


class _Session:
    """One connection, on which each step waits for the broker's answer."""

    def __init__(self) -> None:
        self._answers: list[ReasonCode] = []
        self.client = Client(
            CallbackAPIVersion.VERSION2,
            userdata=self._answers,
            protocol=MQTTProtocolVersion.MQTTv5,
            reconnect_on_failure=False,
        )
        self.client.connect_timeout = TIMEOUT
        self.client.on_connect = self.client.on_publish = _keep_answer

    def connect(self, host: str, port: int) -> None:
        self.client.connect(host, port, keepalive=int(TIMEOUT))  # It also limits TLS's handshake.
        self._await("the connection")

    def publish(
        self, topic: str, payload: bytes, retain: bool = False, properties: Properties | None = None
    ) -> None:
        self.client.publish(topic, payload, 1, retain, properties)
        self._await(topic)

    def _await(self, what: str) -> None:
        deadline = time.monotonic() + TIMEOUT
        while not self._answers:
            broken = self.client.loop(0.2)
            if not self._answers and (broken or time.monotonic() > deadline):
                raise DeliveryError("it does not answer as an MQTT 5 broker would")
        if (answer := self._answers.pop()).is_failure:
            raise DeliveryError(f"the broker refused {what}: {answer}")


def _keep_answer(
    _client: Client, answers: list[ReasonCode], _what: object, answer: ReasonCode, _more: object
) -> None:
    answers.append(answer)
