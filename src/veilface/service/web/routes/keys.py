"""API keys and one-time links."""

from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Request
from pydantic import Field

from veilface.service.web.access import Admin, Anybody, Secret, TheService, address
from veilface.service.web.problems import RequestError
from veilface.service.web.store.keys import ApiKey, Role
from veilface.service.web.uploads import Options

router = APIRouter(prefix="/v1", tags=["Keys"])


class KeyRequest(Options):
    name: str = Field(description="The audit trail and the limits go by it.")
    role: Literal["admin", "enrol", "authenticate", "monitor", "compreface"]
    resources: list[str] = Field([], max_length=100, description="The only ones that it serves.")
    attended: bool = Field(False, description="Somebody watches: a still photo earns a grant.")
    link: bool = Field(False, description="Give a one-time link to the kiosk or the console.")


@dataclass(frozen=True, slots=True)
class NewKey:
    key: ApiKey
    secret: str | None
    link: str | None = None


@router.get("/keys")
def list_keys(_: Admin, service: TheService) -> list[ApiKey]:
    """The keys that work, and the links not yet opened."""
    return service.keys.all()


@router.post("/keys", status_code=201)
def add_key(request: Request, caller: Admin, service: TheService, asked: KeyRequest) -> NewKey:
    """Make a key. Its secret is shown only now."""
    issued = service.keys.add(
        caller.gallery,
        asked.name,
        Role(asked.role),
        asked.resources,
        attended=asked.attended,
        link=asked.link,
    )
    if asked.link:
        return NewKey(issued.key, None, issued.link(address(request, service)))
    return NewKey(*issued)


@router.delete("/keys/{id}", status_code=204)
def revoke_key(caller: Admin, service: TheService, id: str) -> None:
    """The key stops working at once, in every worker."""
    if not service.keys.revoke(caller.gallery, id):
        raise RequestError(404, "not_found", "there is no such key")


@router.get("/key")
def own_key(caller: Anybody) -> ApiKey:
    """Describe the key that asks."""
    return caller.key


@router.post("/key")
def open_link(service: TheService, secret: Secret) -> NewKey:
    """Swap a one-time link's secret, sent as the key, for the key itself."""
    if not (issued := service.keys.claim(secret)):
        raise RequestError(401, "unauthenticated", "this link was used already, or has expired")
    service.gallery.at(issued.key.name).note("key", "opened", resource=issued.key.name)
    return NewKey(*issued)
