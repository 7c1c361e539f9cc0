"""The one place where a face becomes a decision, a grant and an event.

A station is whoever brings the face: an API key's name, or a camera's. It is named in the audit
trail and in grants, and has limits of its own.
"""

import math
import random
import time
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from veilface.core.decision import Decision, Reason
from veilface.core.errors import InvalidInputError, PhotoError, UnavailableError
from veilface.core.face import Floats
from veilface.core.keys import Key
from veilface.core.names import clean_name, clean_optional
from veilface.gallery import Gallery
from veilface.recognizers.cnn import CnnRecognizer
from veilface.service import grants
from veilface.service.challenges import Attempt, Challenges, Claim, SpentChallengeError
from veilface.service.events.courier import Courier
from veilface.service.events.event import Event
from veilface.service.events.outbox import Outbox
from veilface.service.outcomes import Instruction, Outcome
from veilface.vision import reading
from veilface.vision.glimpses import Glimpse, glimpse
from veilface.vision.liveness import Challenge, plan
from veilface.vision.models.catalogue import load_models
from veilface.vision.reading import Photo

__all__ = ["Instruction", "Outcome", "SignIn", "SpentChallengeError"]

_FRAME_SIDE = 960  # A larger JPEG is decoded at a fraction of its size, down to this.


class SignIn:
    """Threads may share one, and processes a gallery. Until it is closed, it delivers events."""

    def __init__(
        self,
        gallery: Gallery,
        *,
        grant_seconds: int = grants.SECONDS,
        clock: Callable[[], float] = time.time,
    ) -> None:
        """`clock` times the challenges."""
        self.grants = grants.Grants(gallery, grant_seconds)
        self._gallery, self._clock = gallery, clock
        self._challenges = Challenges(gallery)
        self._courier = Courier(Outbox(gallery))

    def close(self) -> None:
        """Call this before the gallery is closed."""
        self._courier.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(
        self,
        station: str,
        *,
        resource: str | None = None,
        name: str | None = None,
        key: Key | None = None,
        holder: str = "",
    ) -> Instruction | Outcome:
        """Start a challenge: to verify `name`, or else to identify. An outcome now is `locked`.

        Where a station has several callers, only this `holder` can take the challenge on.
        """
        claim, now = _claim(station, resource, name, key), self._clock()
        if wait := self._challenges.wait(claim, self._gallery.policy(), now):
            return self._locked(claim, wait)
        steps = plan(random.SystemRandom(), end_ahead=not self._matches_vectors)
        attempt = Attempt(claim, Challenge.begin(steps, self.same_face, now), holder)
        self._challenges.open(attempt, now)
        return _instruction(attempt)

    def advance(
        self, station: str, token: str, frame: Photo | Glimpse | PhotoError, *, holder: str = ""
    ) -> Instruction | Outcome:
        """Judge the next frame, upright and not mirrored, or what `look` made of it.

        A frame that is no picture raises `UnreadablePhotoError`, and leaves the token good.
        A token that is not the latest raises `SpentChallengeError`.
        """
        now = self._clock()
        seen = frame if isinstance(frame, Glimpse | PhotoError) else self.look(frame)
        with self._challenges.taken_up(station, token, now, holder) as attempt:
            claim, challenge, hidden = attempt.claim, attempt.challenge, not attempt.challenge.done
            challenge.see(seen, now)
        if challenge.failure:
            return self._failed(claim, *challenge.failure)
        # To be told the first turn is to have a guess at the order, whatever comes of it.
        if (
            hidden
            and challenge.done
            and (wait := self._challenges.wait(claim, self._gallery.policy(), now, guess=True))
        ):
            return self._locked(claim, wait)
        if not challenge.passed:
            return _instruction(attempt)
        self._challenges.take_back(claim)
        assert isinstance(seen, Glimpse)
        try:
            outcome = self._decide(claim, "liveness", seen.frame, np.array(challenge.face))
        except PhotoError as error:  # A paper's method found the last frame unusable.
            return self._failed(claim, error.reason, error.problem)
        if outcome:  # Being live is not enough, or an attacker could do it between guesses.
            self._challenges.end_streak(claim)
        return outcome

    def abandon(self, station: str, token: str) -> Outcome:
        """End a challenge whose person has left."""
        with self._challenges.taken_up(station, token, self._clock()) as attempt:
            verdict = attempt.challenge.give_up()
        return self._failed(attempt.claim, *verdict)

    def still(
        self,
        station: str,
        photo: Photo,
        *,
        resource: str | None = None,
        name: str | None = None,
        key: Key | None = None,
        attended: bool = False,
    ) -> Outcome:
        """Decide one photo, or raise a `PhotoError`. Only an `attended` station earns a grant."""
        claim = _claim(station, resource, name, key)
        return self._decide(claim, "attended" if attended else None, photo)

    def recognise(
        self,
        station: str,
        photo: Photo | Glimpse,
        *,
        resource: str | None = None,
        key: Key | None = None,
    ) -> Outcome:
        """Name a passer-by, or raise a `PhotoError`. It never grants, and never locks."""
        claim = _claim(station, resource, None, key)
        face = (photo.frame, photo.vector) if isinstance(photo, Glimpse) else (photo, None)
        return self._decide(claim, None, *face, metered=False)

    def look(self, frame: Photo, last: Floats | None = None) -> Glimpse | PhotoError:
        """What a frame shows of the face that was `last` at that place, or of the dominant one."""
        pixels, _ = reading.decode(reading.load(frame), _FRAME_SIDE, reading.FRAME_PIXELS)
        return glimpse(self._cnn.finder, self._cnn.embed, pixels, last)

    def warm_up(self) -> None:
        """Load the models now, so that the first visitor does not wait for them."""
        self.look(np.zeros((32, 32, 3), np.uint8))

    @property
    def earns_grants(self) -> bool:
        """The papers' methods are too weak to open anything."""
        return self._gallery.settings.method == "shared"

    @property
    def same_face(self) -> float:
        """The least cosine between two glimpses of one face, one of them turned."""
        return (self._cnn.policy.same_person + self._cnn.policy.verify) / 2

    @cached_property
    def _cnn(self) -> CnnRecognizer:
        """The papers' own recognizers cannot follow a turning face, so there the default does."""
        own = self._gallery.recognizer
        return own if isinstance(own, CnnRecognizer) else CnnRecognizer(load_models(own.tie.source))

    @property
    def _matches_vectors(self) -> bool:
        return self._cnn is self._gallery.recognizer

    def _decide(
        self,
        claim: Claim,
        presence: str | None,
        photo: Photo,
        vector: Floats | None = None,
        *,
        metered: bool = True,
    ) -> Outcome:
        """`presence` is the factor that shows that the person was there, if any does."""
        gallery = self._gallery.at(claim.station, metered=metered)
        try:
            decision = self._match(gallery, claim, photo, vector)
        except UnavailableError as error:
            self._told(claim, Outcome(error.reason, str(error)))
            raise
        person, person_id, grant = decision.person, decision.person_id, None
        if presence and person and person_id and self.earns_grants:
            factors = ["face", presence, *(["key"] if claim.key else [])]
            grant = self.grants.issue(person, person_id, claim.resource, factors, claim.station)
        return self._told(
            claim, Outcome(decision.reason, decision.message, person, person_id, grant)
        )

    def _match(
        self, gallery: Gallery, claim: Claim, photo: Photo, vector: Floats | None
    ) -> Decision:
        name, resource, key = claim.name, claim.resource, claim.key
        if vector is not None and self._matches_vectors:
            if name is None:
                return gallery.identify_vector(vector, resource=resource, key=key)
            return gallery.verify_vector(name, vector, resource=resource, key=key)
        if name is None:
            return gallery.identify(photo, resource=resource, key=key)
        return gallery.verify(name, photo, resource=resource, key=key)

    def _locked(self, claim: Claim, wait: float) -> Outcome:
        message = f"too many failed challenges; try again in {math.ceil(wait)} s"
        return self._failed(claim, Reason.LOCKED, message)

    def _failed(self, claim: Claim, reason: Reason, message: str) -> Outcome:
        station = self._gallery.at(claim.station)
        station.note("challenge", reason, name=claim.name, resource=claim.resource)
        return self._told(claim, Outcome(reason, message))

    def _told(self, claim: Claim, outcome: Outcome) -> Outcome:
        self._courier.post(Event.of(outcome, claim.station, claim.resource))
        return outcome


def _claim(station: str, resource: str | None, name: str | None, key: Key | None) -> Claim:
    if not isinstance(key, Key | None):  # The gallery would take text for a path to open.
        raise InvalidInputError("a key must be a Key; `Key.decode` reads its text")
    station = clean_name(station, "station")
    resource = clean_optional(resource, "resource")
    return Claim(station, resource, clean_optional(name), key)


def _instruction(attempt: Attempt) -> Instruction:
    challenge = attempt.challenge
    step, steps = challenge.done + 1, len(challenge.steps)
    return Instruction(attempt.token, challenge.pose, challenge.coaching, step, steps)
