"""What a CompreFace key may do: name anybody, and change only the subjects that it made."""

import uuid

from veilface.core.errors import (
    AlreadyEnrolledError,
    InvalidInputError,
    NoFaceError,
    PhotoError,
    UnknownPersonError,
)
from veilface.core.face import Pixels
from veilface.core.names import clean_name
from veilface.core.policy import MAX_TEMPLATES
from veilface.core.records import Person
from veilface.service.web.compreface.replies import NO_FACE, Box, Example, Guess, Recognised
from veilface.service.web.problems import RequestError
from veilface.service.web.service import Service
from veilface.vision import crowds, reading
from veilface.vision.detection import Detection
from veilface.vision.reading import Photo

MAX_FACES = 50
UNKNOWN = Guess("unknown", 0.0)  # An empty list would crash some clients.


class Client:
    """Subjects belong to a key's name, so a new key of that name takes them over."""

    def __init__(self, service: Service, station: str) -> None:
        self.station = station
        self._service, self._subjects = service, service.subjects
        self._gallery = service.gallery.at(station, metered=False)

    def detect(self, photo: Photo, limit: int, confidence: float) -> list[Box]:
        return [_box(face) for face in self._crowd(photo, confidence)[1][: limit or None]]

    def recognise(self, photo: Photo, limit: int, confidence: float) -> list[Recognised]:
        pixels, crowd = self._crowd(photo, confidence)
        return [
            Recognised(_box(face), [self._guess(crowds.alone(pixels, face, crowd))])
            for face in crowd[:MAX_FACES][: limit or None]
        ]

    def subjects(self) -> list[str]:
        enrolled = (person.name for person in self._own())
        return sorted({*enrolled, *self._subjects.faceless(self.station)})

    def examples(self, subject: str | None) -> list[Example]:
        return [
            _example(person, number)
            for person in self._own(subject)
            for number in range(1, person.templates + 1)
        ]

    def add_subject(self, subject: str) -> str:
        name = _name(subject)
        if self._gallery.person(name) or self._spelling(name):
            raise AlreadyEnrolledError("Subject already exists")
        self._subjects.add_name(self.station, name)
        return name

    def add_example(self, subject: str, photo: Photo) -> Example:
        """Each photo is a template. Cameras' stills differ so much that none must pass first."""
        name = _name(subject)
        with self._service.enrolling_subject:  # Clients send a new subject's photos side by side.
            name = self._spelling(name) or name
            if known := self._gallery.person(name):
                self._check_own(known)
                if known.templates >= MAX_TEMPLATES:
                    raise InvalidInputError(f"a subject may have at most {MAX_TEMPLATES} photos")
            done = self._gallery.enroll(
                name, photo, add=bool(known), new_look=True, key=self._service.key()
            )
            if not (person := self._gallery.person(name)):
                raise UnknownPersonError(f"{name} was erased meanwhile")
            if done.new:
                self._subjects.add_person(self.station, person.id)
                self._subjects.remove_name(self.station, name)
        return _example(person, person.templates)

    def delete_examples(self, subject: str) -> int:
        """The person is erased. As in CompreFace, the subject's name stays until it is deleted."""
        people = self._own(subject)
        for person in people:
            self._check_own(person)
            self._service.forget(self._gallery, person.name)
            self._subjects.add_name(self.station, person.name)
        return sum(person.templates for person in people)

    def delete_subject(self, subject: str) -> str:
        if not (name := self._spelling(clean_name(subject, "subject"))):
            raise UnknownPersonError(f"Subject {subject} not found")
        self.delete_examples(name)
        self._subjects.remove_name(self.station, name)
        return name

    def _own(self, subject: str | None = None) -> list[Person]:
        folded = subject and clean_name(subject, "subject").casefold()
        own = self._gallery.people(ids=self._subjects.people(self.station))
        return [person for person in own if not folded or person.name.casefold() == folded]

    def _spelling(self, name: str) -> str | None:
        """CompreFace ignores case."""
        return next((own for own in self.subjects() if own.casefold() == name.casefold()), None)

    def _check_own(self, person: Person) -> None:
        if person.allow or person.id not in self._subjects.people(self.station):
            raise RequestError(
                403,
                "forbidden",
                f"{person.name} was enrolled elsewhere or holds a permission, "
                "so this key cannot change them",
            )

    def _crowd(self, photo: Photo, confidence: float) -> tuple[Pixels, list[Detection]]:
        pixels, _ = reading.decode(reading.load(photo))
        if not (crowd := crowds.every_face(self._service.detector, pixels, confidence)):
            raise NoFaceError(NO_FACE)
        return pixels, crowd

    def _guess(self, cutting: Pixels) -> Guess:
        try:
            outcome = self._service.signin.recognise(self.station, cutting, key=self._service.key())
        except PhotoError:  # Too poor to judge.
            return UNKNOWN
        return Guess(outcome.person, 1.0) if outcome.person else UNKNOWN


def _name(subject: str) -> str:
    name = clean_name(subject, "subject")
    if name.casefold() == UNKNOWN.subject:
        raise InvalidInputError("a subject cannot be called unknown, which stands for no match")
    return name


def _box(face: Detection) -> Box:
    return Box(round(face.confidence, 5), *map(int, face.box.ravel()))


def _example(person: Person, number: int) -> Example:
    return Example(str(uuid.uuid5(uuid.NAMESPACE_OID, f"{person.id} {number}")), person.name)
