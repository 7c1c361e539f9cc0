"""Who is calling, and what they may do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from veilface.core.names import clean_name
from veilface.gallery import Gallery
from veilface.service.web.problems import RequestError
from veilface.service.web.service import Service
from veilface.service.web.store.keys import ApiKey, Role

_bearer = HTTPBearer(auto_error=False, scheme_name="key")


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _secret(given: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]) -> str:
    if given is None:
        raise RequestError(401, "unauthenticated", "send the header `Authorization: Bearer KEY`")
    return given.credentials


TheService = Annotated[Service, Depends(_service)]
Secret = Annotated[str, Depends(_secret)]


@dataclass(frozen=True, slots=True)
class Caller:
    key: ApiKey
    gallery: Gallery  # Audited and limited under the key's name.

    @property
    def maker(self) -> str | None:
        """Whose invitations it may see and cancel; None for everybody's."""
        return None if self.key.role is Role.ADMIN else self.key.id

    def resource(self, asked: str | None) -> str | None:
        """A key that is tied to one resource need not name it; one tied to several must."""
        if asked is None and len(self.key.resources) <= 1:
            return next(iter(self.key.resources), None)
        if asked is None:
            raise RequestError(422, "invalid", "this key serves several resources; name one")
        return self.resources([asked])[0]

    def resources(self, asked: Iterable[str]) -> list[str]:
        resources = [clean_name(resource, "resource") for resource in asked]
        if self.key.resources and (others := set(resources).difference(self.key.resources)):
            raise RequestError(403, "forbidden", f"this key does not serve {min(others)}")
        return resources


def holder_of(*roles: Role) -> Callable[..., Caller]:
    """An admin's key passes everywhere."""

    def caller(service: TheService, secret: Secret) -> Caller:
        key = service.keys.find(secret)
        if key is None:
            raise RequestError(401, "unauthenticated", "the key is unknown, revoked or expired")
        if key.role not in (Role.ADMIN, *roles):
            needed = " or ".join((*roles, Role.ADMIN))
            raise RequestError(403, "forbidden", f"this needs the role {needed}, not {key.role}")
        return Caller(key, service.gallery.at(key.name))

    return caller


Admin = Annotated[Caller, Depends(holder_of())]
Enroller = Annotated[Caller, Depends(holder_of(Role.ENROL))]
Authenticator = Annotated[Caller, Depends(holder_of(Role.AUTHENTICATE))]
Kiosk = Annotated[Caller, Depends(holder_of(Role.AUTHENTICATE, Role.VISITOR))]
Monitor = Annotated[Caller, Depends(holder_of(Role.MONITOR))]
Anybody = Annotated[Caller, Depends(holder_of(*Role))]


def address(request: Request, service: Service) -> str:
    """Where a browser finds this service."""
    return service.setup.proxy or str(request.base_url).rstrip("/")
