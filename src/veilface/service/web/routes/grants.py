"""For applications: sending a user to sign in, and checking the grant that they bring back."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field, HttpUrl

from veilface.core.errors import InvalidInputError
from veilface.core.hosts import is_loopback
from veilface.core.names import clean_optional
from veilface.service.web.access import Admin, Authenticator, TheService, address
from veilface.service.web.store.keys import Visit
from veilface.service.web.uploads import Options

router = APIRouter(tags=["Grants"])


class SigningIn(Options):
    return_to: HttpUrl = Field(description="The browser comes back here, with `grant` added.")
    resource: str | None = Field(None, description="Needed unless the key is tied to one.")
    name: str | None = Field(None, description="Verify this person, instead of identifying.")


class Redeeming(Options):
    grant: str
    resource: str | None = None


class Rotating(Options):
    revoke: bool = Field(False, description="Also void the grants that earlier keys signed.")


@dataclass(frozen=True, slots=True)
class SignInPage:
    url: str
    expires: datetime | None


@dataclass(frozen=True, slots=True)
class Redeemed:
    person: str
    person_id: str
    resource: str | None
    factors: tuple[str, ...]
    station: str


@dataclass(frozen=True, slots=True)
class Rotated:
    kid: str


@router.post("/v1/sign-ins", status_code=201)
def start_sign_in(
    request: Request, caller: Authenticator, service: TheService, asked: SigningIn
) -> SignInPage:
    """Make a page on which one user takes the challenge. It lasts five minutes."""
    if not service.signin.earns_grants:
        raise InvalidInputError("this gallery's method earns no grants")
    if (resource := caller.resource(asked.resource)) is None:
        raise InvalidInputError("name the resource that the grant is for")
    if asked.return_to.scheme != "https" and not is_loopback(asked.return_to.host or ""):
        raise InvalidInputError("return_to must use https, unless it is on this machine")
    visit = Visit(str(asked.return_to), clean_optional(asked.name))
    issued = service.keys.add_visitor(caller.key, resource, visit)
    return SignInPage(issued.link(address(request, service)), issued.key.expires)


@router.post("/v1/grants/redeem")
def redeem_grant(caller: Authenticator, service: TheService, asked: Redeeming) -> Redeemed:
    """Check a grant and spend it. A second try, like any bad grant, gets 403."""
    resource = caller.resource(asked.resource)
    grant = service.signin.grants.redeem(asked.grant, resource, station=caller.key.name)
    return Redeemed(grant.person, grant.person_id, grant.resource, grant.factors, grant.station)


@router.post("/v1/grants/rotate")
def rotate_signing_key(_: Admin, service: TheService, asked: Rotating) -> Rotated:
    """Sign grants with a new key from now on."""
    return Rotated(service.signin.grants.rotate(revoke=asked.revoke))


@router.get("/.well-known/jwks.json")
def jwks(service: TheService) -> dict[str, list[dict[str, Any]]]:
    """The public keys that verify grants. No key is needed."""
    return service.signin.grants.jwks()
