"""Self-enrolment: an invitation, the consent that it ends in, and its withdrawal."""

import base64
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Depends, Request
from pydantic import Field

from veilface.core.errors import (
    AlreadyEnrolledError,
    DuplicateFaceError,
    InvalidInputError,
    UnknownPersonError,
)
from veilface.core.keys import Key
from veilface.core.names import clean_name, clean_resources
from veilface.core.records import Person
from veilface.edge.keyfiles import qr_png
from veilface.service.web.access import Admin, Enroller, Secret, TheService, address
from veilface.service.web.consent import fingerprint, wording
from veilface.service.web.problems import RequestError
from veilface.service.web.service import Service
from veilface.service.web.store.invitations import Consent, Invitation
from veilface.service.web.uploads import Options, Picture, described, uploaded

router = APIRouter(prefix="/v1", tags=["Invitations and consent"])
STATION = "self-enrolment"
_SPENT = "this invitation was used already, or has expired; ask for a new one"


class Inviting(Options):
    name: str
    allow: list[str] = Field([], max_length=100, description="Where they will be allowed.")
    days: int = Field(7, ge=1, le=90, description="How long the link lasts.")
    personal_key: bool = Field(False, description="Give them a QR code to show at each sign-in.")


class Accepting(Options):
    consent: str = Field(description="The fingerprint of the wording that they agreed to.")


@dataclass(frozen=True, slots=True)
class Invited:
    invitation: Invitation
    link: str


@dataclass(frozen=True, slots=True)
class Offer:
    invitation: Invitation
    wording: str
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Receipt:
    name: str
    withdrawal_link: str
    key_png: str | None  # In base64.


@dataclass(frozen=True, slots=True)
class Held:
    person: Person
    consented: datetime
    wording: str


def _invitation(service: TheService, secret: Secret) -> Invitation:
    invitation = service.invitations.find(secret)
    if invitation is None or service.gallery.person(invitation.name):
        raise RequestError(401, "unauthenticated", _SPENT)
    return invitation


def _held(service: TheService, secret: Secret) -> Held:
    if consent := service.invitations.consent(secret):
        for person in service.gallery.people(ids=[consent.person_id]):
            return Held(person, consent.given, consent.wording)
    raise RequestError(401, "unauthenticated", "nobody is enrolled under this link")


Invitee = Annotated[Invitation, Depends(_invitation)]
Consenter = Annotated[Held, Depends(_held)]


@router.post("/invitations", status_code=201)
def invite(request: Request, caller: Enroller, service: TheService, asked: Inviting) -> Invited:
    """Make a one-time link with which somebody enrols themselves. It replaces an earlier one."""
    name, allow = clean_name(asked.name), clean_resources(caller.resources(asked.allow))
    if caller.gallery.person(name):
        raise AlreadyEnrolledError(f"{name} is enrolled already")
    if asked.personal_key and not service.takes_personal_keys:
        raise InvalidInputError("this gallery's method takes no personal keys")
    caller.gallery.note("invitation", "made")
    invitation, secret = service.invitations.add(
        name, allow, asked.days, caller.maker, personal_key=asked.personal_key
    )
    return Invited(invitation, f"{address(request, service)}/enrol#{secret}")


@router.get("/invitations")
def list_invitations(caller: Enroller, service: TheService) -> list[Invitation]:
    """Those that are still open. An enrol key sees only its own."""
    return service.invitations.made_by(caller.maker)


@router.delete("/invitations/{id}", status_code=204)
def cancel_invitation(caller: Enroller, service: TheService, id: str) -> None:
    """Its link stops working."""
    if not service.invitations.remove(id, caller.maker):
        raise RequestError(404, "not_found", "there is no such invitation")
    caller.gallery.note("invitation", "cancelled")


@router.get("/invitation")
def read_invitation(invitation: Invitee, service: TheService) -> Offer:
    """What the invited person is asked to agree to. The key is their link's secret."""
    words = _wording(service)
    return Offer(invitation, words, fingerprint(words))


@router.post(
    "/invitation", status_code=201, openapi_extra=described(Accepting, several=True, key=False)
)
async def accept_invitation(request: Request, invitation: Invitee, service: TheService) -> Receipt:
    """Consent, and enrol. The key is the link's secret."""
    async with uploaded(request, service.workload, STATION, Accepting) as upload:
        key = Key() if invitation.personal_key else None

        def work() -> str:
            with service.invitations.taken(invitation) as free:
                if not free:
                    raise RequestError(401, "unauthenticated", _SPENT)
                return _enrol(service, invitation, upload.options.consent, upload.photos, key)

        secret = await service.workload.run(work)
    png = base64.b64encode(qr_png(key)).decode() if key else None
    return Receipt(invitation.name, f"{address(request, service)}/consent#{secret}", png)


@router.get("/consent")
def read_consent(held: Consenter) -> Held:
    """What is held about a person. The key is their withdrawal link's secret."""
    return held


@router.delete("/consent", status_code=204)
def withdraw_consent(held: Consenter, service: TheService) -> None:
    """Withdraw, which erases the person. The key is their withdrawal link's secret."""
    gallery = service.gallery.at(STATION)
    gallery.note("consent", "withdrawn", name=held.person.name)
    service.forget(gallery, held.person.name)


@router.get("/people/consent")
def consent_of(caller: Admin, service: TheService, name: str) -> Consent:
    """When a person consented, and to which words."""
    person = caller.gallery.person(name)
    if not (consent := person and service.invitations.consent_of(person.id)):
        raise UnknownPersonError("no consent is recorded under this name")
    return consent


def _wording(service: Service) -> str:
    return wording(service.preferences.chosen(), service.gallery.settings)


def _enrol(
    service: Service, invitation: Invitation, agreed: str, photos: list[Picture], key: Key | None
) -> str:
    """Return the secret that withdraws. Nobody stays enrolled unless their consent is recorded."""
    gallery, name, words = service.gallery.at(STATION), invitation.name, _wording(service)
    if agreed != fingerprint(words):
        raise RequestError(409, "no_consent", "the wording has changed; read it again, and agree")
    try:
        gallery.enroll(name, photos, allow=invitation.allow, key=service.key(key))
    except DuplicateFaceError:
        # The usual message says whose face it is. Nor may one link test face after face.
        service.invitations.remove(invitation.id)
        raise DuplicateFaceError(
            "this face is enrolled already, so the invitation is closed; ask whoever invited you"
        ) from None
    secret = None
    try:
        if person := gallery.person(name):
            secret = service.invitations.conclude(invitation, person.id, words)
    finally:
        if secret is None:
            gallery.forget(name)
    if secret is None:
        raise RequestError(401, "unauthenticated", _SPENT)
    gallery.note("consent", "given", name=name)
    return secret
