"""Deciding: from one photo, or through the liveness challenge."""

from dataclasses import dataclass

from fastapi import APIRouter, Request
from pydantic import Field

from veilface.core.decision import Reason
from veilface.core.errors import InvalidInputError, PhotoError
from veilface.core.keys import Key
from veilface.edge.keyfiles import key_in
from veilface.service.signin import Instruction, Outcome
from veilface.service.web.access import Authenticator, Caller, Kiosk, TheService
from veilface.service.web.service import Service
from veilface.service.web.uploads import Options, described, uploaded
from veilface.vision.liveness import Pose

router = APIRouter(prefix="/v1", tags=["Attempts"])
FRAME_BYTES = 4_000_000


class Identifying(Options):
    resource: str | None = Field(None, description="Accept only those who are allowed there.")


class Verifying(Identifying):
    name: str


class Beginning(Identifying):
    name: str | None = Field(None, description="Verify this person, instead of identifying.")
    key: str | None = Field(None, description="The text of their personal key.")


class Advancing(Options):
    token: str = Field(description="From the latest step.")


@dataclass(frozen=True, slots=True)
class Answer:
    accepted: bool
    reason: Reason
    message: str
    person: str | None
    person_id: str | None
    grant: str | None


@dataclass(frozen=True, slots=True)
class Step:
    token: str
    pose: Pose
    prompt: str
    coaching: str | None
    number: int
    steps: int


@dataclass(frozen=True, slots=True)
class Progress:
    """Either the step to take now, or the answer."""

    step: Step | None = None
    answer: Answer | None = None
    return_to: str | None = None  # Where an application's visitor goes with their grant.


@dataclass(frozen=True, slots=True)
class Scanned:
    key: str | None


@router.post("/verify", openapi_extra=described(Verifying))
async def verify(request: Request, caller: Authenticator, service: TheService) -> Answer:
    """Is this that person? An unknown name is answered like a failed match."""
    return await _still(request, caller, service, Verifying)


@router.post("/identify", openapi_extra=described(Identifying))
async def identify(request: Request, caller: Authenticator, service: TheService) -> Answer:
    """Who is this? A still photo earns a grant only with an attended key."""
    return await _still(request, caller, service, Identifying)


@router.post("/challenges")
def begin_challenge(
    request: Request, caller: Kiosk, service: TheService, asked: Beginning | None = None
) -> Progress:
    """Start the head-turn challenge, which earns a grant."""
    asked, visit = asked or Beginning.model_validate({}), service.keys.visit(caller.key)
    answer = service.signin.begin(
        caller.key.name,
        resource=caller.resource(asked.resource),
        name=visit.name if visit else asked.name,
        key=service.key(None if asked.key is None else Key.decode(asked.key)),
        holder=caller.key.id,
    )
    return _progress(request, caller, service, answer)


@router.post("/challenges/frames", openapi_extra=described(Advancing, key=False))
async def send_frame(request: Request, caller: Kiosk, service: TheService) -> Progress:
    """Send the camera's newest frame, not mirrored, at least 3 times a second."""
    async with uploaded(
        request, service.workload, caller.key.name, Advancing, FRAME_BYTES
    ) as upload:

        def work() -> Progress:
            station, token = caller.key.name, upload.options.token
            answer = service.signin.advance(station, token, upload.photo, holder=caller.key.id)
            return _progress(request, caller, service, answer)

        return await service.workload.run(work)


@router.post("/scans", openapi_extra=described(Options, key=False))
async def scan_key(request: Request, caller: Kiosk, service: TheService) -> Scanned:
    """Read a personal key's QR code in a frame. The key is null if there is none."""
    async with uploaded(request, service.workload, caller.key.name, Options, FRAME_BYTES) as upload:
        frame = upload.photo.getvalue()
        try:
            return Scanned((await service.workload.run(key_in, frame)).encode())
        except InvalidInputError:
            return Scanned(None)


async def _still(
    request: Request, caller: Caller, service: Service, model: type[Identifying]
) -> Answer:
    async with uploaded(request, service.workload, caller.key.name, model) as upload:
        claim = upload.options.model_dump() | {"resource": caller.resource(upload.options.resource)}

        def work() -> Outcome:
            key, attended = service.key(upload.key()), caller.key.attended
            return service.signin.still(
                caller.key.name, upload.photo, key=key, attended=attended, **claim
            )

        try:
            return _answer(request, await service.workload.run(work))
        except PhotoError as error:
            request.state.reason = error.reason
            raise


def _answer(request: Request, outcome: Outcome) -> Answer:
    request.state.reason = outcome.reason
    grant = outcome.grant.token if outcome.grant else None
    return Answer(
        outcome.accepted, outcome.reason, outcome.message, outcome.person, outcome.person_id, grant
    )


def _progress(
    request: Request, caller: Caller, service: Service, now: Instruction | Outcome
) -> Progress:
    if isinstance(now, Instruction):
        return Progress(Step(now.token, now.pose, now.prompt, now.coaching, now.step, now.steps))
    answer = _answer(request, now)
    if answer.grant and (visit := service.keys.visit(caller.key)):
        service.keys.remove(caller.key.id)
        return Progress(answer=answer, return_to=visit.returning(answer.grant))
    return Progress(answer=answer)
