"""Enrolling, listing and erasing people, and their permissions."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Request
from pydantic import Field

from veilface.core.errors import DuplicateFaceError
from veilface.core.records import Enrolment, Person
from veilface.service.web.access import Admin, Enroller, TheService
from veilface.service.web.problems import RequestError
from veilface.service.web.service import Service
from veilface.service.web.store.keys import Role
from veilface.service.web.uploads import Options, described, uploaded

router = APIRouter(prefix="/v1", tags=["People"])


class Enrolling(Options):
    name: str
    allow: list[str] = Field([], description="Resources at which they are allowed.")
    add: bool = Field(False, description="Give a person a further template. Admins only.")
    replace: bool = Field(False, description="Replace their templates. Admins only.")
    twin: bool = Field(False, description="Even if the face matches another name. Admins only.")
    new_look: bool = Field(False, description="Add a face that fails as them. Admins only.")


@dataclass(frozen=True, slots=True)
class Listed(Person):
    consented: datetime | None


@dataclass(frozen=True, slots=True)
class People:
    people: list[Listed]
    total: int


@dataclass(frozen=True, slots=True)
class Changed:
    changed: bool


@router.get("/people")
def list_people(
    caller: Enroller,
    service: TheService,
    search: Annotated[str, Query(description="Part of a name or resource, in any case.")] = "",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> People:
    """Who is enrolled, by name."""
    page = caller.gallery.find_people(search, offset=offset, limit=limit)
    given = {consent.person_id: consent.given for consent in service.invitations.consents()}
    listed = [Listed(**asdict(person), consented=given.get(person.id)) for person in page.people]
    return People(listed, page.total)


@router.post("/people", status_code=201, openapi_extra=described(Enrolling, several=True))
async def enroll(request: Request, caller: Enroller, service: TheService) -> Enrolment:
    """Make one template from the photos. Three work better than one."""
    async with uploaded(request, service.workload, caller.key.name, Enrolling) as upload:
        asked = upload.options
        caller.resources(asked.allow)
        admin = caller.key.role is Role.ADMIN
        # By blends of two faces, each close to the last, `add` could put anybody's face on a name.
        if not admin and (asked.add or asked.replace or asked.twin or asked.new_look):
            raise RequestError(
                403, "forbidden", "add, replace, twin and new_look need the role admin"
            )

        def work() -> Enrolment:
            if asked.allow:
                _refuse_subject(service, caller.gallery.person(asked.name))
            key = service.key(upload.key())
            try:
                done = caller.gallery.enroll(photos=upload.photos, key=key, **asked.model_dump())
            except DuplicateFaceError:
                if admin:
                    raise
                raise DuplicateFaceError("this face is enrolled already; ask an admin") from None
            service.invitations.remove_for(done.name)
            return done

        return await service.workload.run(work)


@router.delete("/people", status_code=204)
def forget(caller: Admin, service: TheService, name: str) -> None:
    """Erase a person's name, templates, permissions and consent."""
    service.forget(caller.gallery, name)


@router.post("/people/unlock", status_code=204)
def unlock(caller: Admin, name: str) -> None:
    """Clear a person's failed attempts."""
    caller.gallery.unlock(name)


@router.put("/permissions")
def allow(caller: Admin, service: TheService, name: str, resource: str) -> Changed:
    """Allow a person at a resource."""
    _refuse_subject(service, caller.gallery.person(name))
    return Changed(caller.gallery.allow(name, resource))


@router.delete("/permissions")
def deny(caller: Admin, name: str, resource: str) -> Changed:
    """Take a permission away."""
    return Changed(caller.gallery.deny(name, resource))


def _refuse_subject(service: Service, person: Person | None) -> None:
    if person and person.id in service.subjects.people():
        raise RequestError(
            409,
            "refused",
            f"a CompreFace client enrolled {person.name}, and its subjects hold no permissions; "
            "erase them, and enrol them here",
        )
