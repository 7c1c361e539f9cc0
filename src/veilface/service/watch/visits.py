"""From frames to visits, each of which gets one outcome."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from veilface.core.errors import NoFaceError, PhotoError, UnavailableError
from veilface.core.face import Floats, Pixels
from veilface.core.keys import Key
from veilface.service.signin import Instruction, Outcome, SignIn, SpentChallengeError
from veilface.vision.glimpses import Glimpse
from veilface.vision.liveness import FACING, FAR, FRAMES

# A visit ends after this many seconds of nobody, of somebody else, or of an unclear face.
GONE, REPLACED, UNCLEAR = 2.0, 1.0, 10.0
NAMING_SECONDS = 0.7  # A passer-by is named from the best frame of this long.

News = Instruction | Outcome | PhotoError  # The last says why a face cannot start a visit yet.


@dataclass(slots=True, repr=False)
class _Visit:
    best: Glimpse  # The most frontal one.
    place: Floats
    since: float
    frames: int = 1
    absence: float = 0  # It is over at 1.
    token: str | None = None
    decided: bool = False


class Watcher:
    def __init__(
        self,
        signin: SignIn,
        station: str,
        resource: str | None,
        *,
        name_only: bool = False,
        key: Key | None = None,
    ) -> None:
        self._signin, self._station, self._resource, self._key = signin, station, resource, key
        self._name_only = name_only
        self._visit: _Visit | None = None

    def watch(
        self, frames: Iterable[Pixels | None], clock: Callable[[], float] = time.monotonic
    ) -> Iterator[News]:
        """A frame of None says that time has passed without one."""
        then = clock()
        for frame in frames:
            elapsed, then = (now := clock()) - then, now
            yield from self._guarded(self._see(frame, now, elapsed))
        yield from self._guarded(self._part())

    def _guarded(self, news: Iterator[News]) -> Iterator[News]:
        """A door goes on after its gallery has failed one visitor."""
        try:
            yield from news
        except (UnavailableError, SpentChallengeError) as error:
            if self._visit:
                self._visit.decided, self._visit.token = True, None
            yield Outcome(error.reason, str(error))

    def _see(self, frame: Pixels | None, now: float, elapsed: float) -> Iterator[News]:
        seen = NoFaceError("the camera sent no picture") if frame is None else self._look(frame)
        visit = self._visit
        if visit is None or visit.frames < FRAMES:
            yield from self._arrive(seen, now)
            return
        if isinstance(seen, Glimpse) and self._shows(visit, seen):
            visit.absence, visit.place = 0, seen.place
            visit.best = min(visit.best, seen, key=lambda glimpse: abs(glimpse.turn))
        else:
            other = isinstance(seen, Glimpse) and abs(seen.turn) <= FAR
            limit = GONE if isinstance(seen, NoFaceError) else REPLACED if other else UNCLEAR
            visit.absence += min(elapsed, 0.5) / limit  # One slow frame is no absence.
        if visit.absence >= 1:
            yield from self._part()
        elif visit.token:
            yield self._heard(visit, self._signin.advance(self._station, visit.token, seen))
        elif not visit.decided and now - visit.since >= NAMING_SECONDS:
            yield from self._name(visit)

    def _look(self, frame: Pixels) -> Glimpse | PhotoError:
        """Stay with a visitor until they are decided. After that, another may step up."""
        visit = self._visit
        if visit and visit.frames >= FRAMES and not visit.decided:
            return self._signin.look(frame, visit.place)
        seen = self._signin.look(frame)
        if visit and visit.decided and isinstance(seen, PhotoError):
            return self._signin.look(frame, visit.place)
        return seen

    def _arrive(self, seen: Glimpse | PhotoError, now: float) -> Iterator[News]:
        """A visit starts once one face has looked this way for a few frames."""
        visit, self._visit = self._visit, None
        if isinstance(seen, PhotoError):
            if not isinstance(seen, NoFaceError) and not self._name_only:
                yield seen
        elif abs(seen.turn) <= (FAR if self._name_only else FACING):
            if visit and self._shows(visit, seen):
                visit.frames, visit.place = visit.frames + 1, seen.place
            else:
                visit = _Visit(seen, seen.place, now)
            self._visit = visit
            if visit.frames == FRAMES and not self._name_only:
                begun = self._signin.begin(self._station, resource=self._resource, key=self._key)
                yield self._heard(visit, begun)

    def _part(self) -> Iterator[News]:
        visit, self._visit = self._visit, None
        if visit and visit.token:
            yield self._signin.abandon(self._station, visit.token)
        elif visit and visit.frames >= FRAMES and not visit.decided:
            yield from self._name(visit)

    def _name(self, visit: _Visit) -> Iterator[News]:
        try:
            named = self._signin.recognise(
                self._station, visit.best, resource=self._resource, key=self._key
            )
        except PhotoError as error:  # Only a paper's method looks at the frame again.
            named = Outcome(error.reason, error.problem)
        yield self._heard(visit, named)

    def _heard(self, visit: _Visit, answer: Instruction | Outcome) -> News:
        visit.decided = isinstance(answer, Outcome)
        visit.token = answer.token if isinstance(answer, Instruction) else None
        return answer

    def _shows(self, visit: _Visit, seen: Glimpse) -> bool:
        return bool(seen.vector @ visit.best.vector >= self._signin.same_face)
