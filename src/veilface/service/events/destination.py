"""What webhooks and brokers have in common."""

import ssl
from functools import lru_cache
from typing import ClassVar
from urllib.parse import SplitResult, urlsplit

import msgspec

from veilface.core.errors import InvalidInputError, VeilfaceError
from veilface.service.events.event import Event

TIMEOUT = 5.0  # Seconds, for each of connecting, sending and being answered.
MAX_URL_LENGTH = 2000


class DeliveryError(VeilfaceError):
    """The event may not have arrived."""


class Destination(msgspec.Struct, frozen=True, kw_only=True, tag=True):
    """Its address may hold a secret, so it prints only the scheme, host and port."""

    SCHEMES: ClassVar[tuple[str, str]]  # Without TLS, and with it.

    url: str
    grants_for: tuple[str, ...] = ()  # A grant opens a door, so it goes only where it is wanted.
    ca: str | None = None  # Certificates to trust instead of the system's, as PEM.

    def __post_init__(self) -> None:
        try:
            plain = len(self.url) <= MAX_URL_LENGTH and self.url.isprintable()
            sound = plain and self.parts.hostname and self.parts.port != 0
            (self.parts.hostname or "").encode("idna")
        except ValueError:
            sound = False
        if not sound or " " in self.url or self.parts.scheme not in self.SCHEMES:
            forms = " or ".join(f"{scheme}://HOST[:PORT]" for scheme in self.SCHEMES)
            raise InvalidInputError(f"the address must start with {forms}, and have no spaces")
        if self.ca is not None and not self.secure:
            raise InvalidInputError(f"a CA goes with {self.SCHEMES[1]}://")
        if self.ca is not None:
            _trusting(self.ca)

    def __repr__(self) -> str:
        return f"{self.parts.scheme}://{self.parts.netloc.rpartition('@')[2]}"

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def secure(self) -> bool:
        return self.parts.scheme == self.SCHEMES[1]

    @property
    def tls(self) -> ssl.SSLContext:
        return _trusting(self.ca)

    def send(self, event: Event) -> None:
        """Return once it has arrived, or raise `DeliveryError`."""
        raise NotImplementedError


@lru_cache(maxsize=16)
def _trusting(ca: str | None) -> ssl.SSLContext:
    try:
        if ca is None or "BEGIN CERTIFICATE" in ca:
            return ssl.create_default_context(cadata=ca)
    except (ssl.SSLError, TypeError):
        pass
    raise InvalidInputError("the CA's file holds no certificate in PEM form")
