"""The shapes of CompreFace's replies, and its error codes."""

from dataclasses import asdict, dataclass

from fastapi.responses import JSONResponse

from veilface.service.web.problems import RequestError

NO_FACE = "No face is found in the given image"  # Clients compare these very words.
# The status and code for each of our reasons.
_CODES = {
    "unknown_key": (404, 10),
    "missing_key": (400, 20),
    "unreadable": (400, 21),
    "invalid": (400, 26),
    "no_face": (400, 28),
    "several_faces": (400, 31),
    "unknown_person": (404, 42),
    "already_enrolled": (400, 43),
    "poor_quality": (400, 0),
}


@dataclass(frozen=True, slots=True)
class Failure:
    message: str
    code: int


@dataclass(frozen=True, slots=True)
class Box:
    probability: float
    x_min: int
    y_min: int
    x_max: int
    y_max: int


@dataclass(frozen=True, slots=True)
class Guess:
    subject: str
    similarity: float


@dataclass(frozen=True, slots=True)
class Detected:
    box: Box


@dataclass(frozen=True, slots=True)
class Recognised(Detected):
    subjects: list[Guess]


@dataclass(frozen=True, slots=True)
class Example:
    image_id: str
    subject: str


@dataclass(frozen=True, slots=True)
class Examples:
    faces: list[Example]
    page_number: int
    page_size: int
    total_pages: int
    total_elements: int


def failure(error: RequestError) -> JSONResponse:
    status, code = _CODES.get(error.reason, (error.status_code, 0))
    message = NO_FACE if error.reason == "no_face" else error.detail
    return JSONResponse(asdict(Failure(message, code)), status, error.headers)
