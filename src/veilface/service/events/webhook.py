"""Webhooks, signed as Standard Webhooks (standardwebhooks.com) says."""

import asyncio
import base64
import hmac
import os
import time
from collections.abc import AsyncIterator
from typing import ClassVar

import httpx2
import msgspec

from veilface.core.errors import InvalidInputError
from veilface.service.events.destination import TIMEOUT, DeliveryError, Destination
from veilface.service.events.event import Event

_PREFIX = "whsec_"


def _new_secret() -> str:
    return _PREFIX + base64.b64encode(os.urandom(32)).decode()


class Webhook(Destination, frozen=True, kw_only=True):
    SCHEMES: ClassVar = ("http", "https")

    secret: str = msgspec.field(default_factory=_new_secret)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.parts.username is not None:
            raise InvalidInputError("a webhook takes no user or password; it is signed instead")

    def send(self, event: Event) -> None:
        """It goes straight to its host: through no proxy, and after no redirect."""
        event = event.as_of_now()
        data = event.facts() | {"grant": event.grant}
        payload = {"type": f"face.{event.kind}", "timestamp": event.time, "data": data}
        body, now = msgspec.json.encode(payload), str(int(time.time()))
        headers = {
            "content-type": "application/json",
            "content-length": str(len(body)),
            "user-agent": "veilface",
            "webhook-id": event.id,
            "webhook-timestamp": now,
            "webhook-signature": self._signature(f"{event.id}.{now}.".encode() + body),
        }

        async def once_connected() -> AsyncIterator[bytes]:
            if event.as_of_now() is not event:
                raise DeliveryError("the grant expired while connecting")
            yield body

        async def post() -> int:
            request = httpx2.Request("POST", self.url, headers=headers, content=once_connected())
            async with asyncio.timeout(TIMEOUT), httpx2.AsyncHTTPTransport(verify=self.tls) as way:
                return (await way.handle_async_request(request)).status_code

        try:
            status = asyncio.run(post())
        except TimeoutError:
            raise DeliveryError("timed out") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise DeliveryError(_cause(error)) from None
        if not 200 <= status < 300:
            raise DeliveryError(f"it answered {status}")

    def _signature(self, message: bytes) -> str:
        key = base64.b64decode(self.secret.removeprefix(_PREFIX))
        return "v1," + base64.b64encode(hmac.digest(key, message, "sha256")).decode()


def _cause(error: BaseException) -> str:
    """The innermost error says what the system said."""
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return (
        os.strerror(error.errno)
        if isinstance(error, ConnectionError) and error.errno
        else str(error) or type(error).__name__
    )
