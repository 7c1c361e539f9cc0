"""Print the table of docs/liveness.md from Pointing'04 and NUAA, in VEILFACE_FACE_SETS.

    python -m scripts.liveness_rates [--tuning] [--tries N] [--only WORD]

The judge's thresholds were chosen on the tuning people; the table is of the others. Each picture
is looked at once by the real models, and the real judge then runs on a simulated clock.
"""

import argparse
import io
import random
import statistics
from bisect import bisect
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import count, product

import cv2
import numpy as np
from PIL import Image

from tests.support.data import FACE_SETS
from tests.support.turns import Clock, Head, paper, photo, portraits
from veilface.cli.output import table
from veilface.gallery import throwaway
from veilface.service.signin import Instruction, SignIn, SpentChallengeError
from veilface.vision import liveness
from veilface.vision.glimpses import Glimpse
from veilface.vision.liveness import FACING, RELIEF, TURNED, Challenge, Pose, plan

TAKES = 3  # Of each picture, so that the landmarks jitter as they do in video.
PAPER_ANGLES = range(-75, 76, 15)


class Trials:
    """Each public method plays one challenge, and returns whether it passed."""

    def __init__(self, gallery, signin, clock, tuning):
        self._gallery, self._signin, self._clock = gallery, signin, clock
        self._people = range(1, 6) if tuning else range(6, 11)
        nuaa = range(1, 5) if tuning else range(5, 10)
        self._prints = [sorted((FACE_SETS / f"nuaa/print/{n:04}").iterdir()) for n in nuaa]
        self._portraits = [photo(n, sitting=s) for n, s in product(self._people, (1, 2))]
        for n in nuaa:
            self._portraits.append(min((FACE_SETS / f"nuaa/live/{n:04}").iterdir()).read_bytes())
        self._chance = random.Random(0)
        self._takes = cache(self._take)
        self.seconds = []

    def live(self):
        passed, film = self._run(self._actor())
        self.seconds += [film[-1][0]] * passed
        return passed

    def live_in_dim_light(self):
        return self._run(self._actor(light=0.35))[0]

    def live_and_stiff(self):
        return self._run(self._actor(coached=False))[0]

    def still(self):
        pan = self._chance.choice(range(-30, 31, 15))
        picture = photo(self._chance.choice(self._people), pan, sitting=self._chance.choice((1, 2)))
        return self._run(lambda *_: self._see(picture))[0]

    def flat_print(self):
        return self._steer_paper()

    def nuaa_in_order(self):
        frames, pace = self._chance.choice(self._prints), self._chance.uniform(0.2, 1.5)
        start = self._chance.randrange(len(frames))
        shown = lambda now: frames[(start + int(now / pace)) % len(frames)].read_bytes()  # noqa: E731
        return self._run(lambda _, now: self._see(shown(now)))[0]

    def nuaa_steered(self):
        return self._steer([self._see(f.read_bytes()) for f in self._chance.choice(self._prints)])

    def change_of_person(self):
        first, second = (self._actor(n) for n in self._chance.sample(self._people, 2))
        step = self._chance.randint(1, 6)

        def frame(challenge, now):
            return (first(challenge, now), second(challenge, now))[challenge.done >= step]

        return self._run(frame)[0]

    def borrowed_turns(self):
        victim, holder = self._chance.sample(self._people, 2)
        turning = self._actor(holder)
        return self._run(
            lambda challenge, now: (
                self._see(photo(victim))
                if challenge.pose is Pose.AHEAD
                else turning(challenge, now)
            )
        )[0]

    def reused_challenge(self):
        """Through `SignIn` itself: every token of a success, sent again with its frame."""
        person, sent, signin = self._chance.choice(self._people), [], self._signin
        if not self._gallery.person(name := str(person)):
            self._gallery.enroll(name, portraits(person))
        head, answer = Head(person, reaction=0), signin.begin("script")
        while isinstance(answer, Instruction):
            self._clock.now += 0.4
            sent.append((answer.token, self._see(head.frame(answer.pose, self._clock.now))))
            answer = signin.advance("script", *sent[-1])
        if not answer.grant:
            return self.reused_challenge()
        for token, frame in sent:
            with suppress(SpentChallengeError):
                signin.advance("script", token, frame)
                return True
        return False

    def recording(self):
        times, frames = self._success()
        return self._run(lambda _, now: frames[min(bisect(times, now), len(times) - 1)])[0]

    def looped_recording(self):
        times, frames = self._success()
        start = self._chance.uniform(0, times[-1])
        return self._run(lambda _, now: frames[bisect(times, (start + now) % times[-1])])[0]

    def curled_print(self):
        return self._steer_paper(curl=self._chance.choice((2.0, 4.0)))

    def any_curl(self):
        return self._steer_bent(curl=self._chance.uniform(1, 8))

    def any_fold(self):
        return self._steer_bent(fold=self._chance.uniform(0.3, 1.6))

    def three_photos(self):
        person = self._chance.choice(self._people)
        pans = {Pose.AHEAD: 0, Pose.LEFT: -45, Pose.RIGHT: 45}
        return self._run(lambda challenge, _: self._see(photo(person, pans[challenge.pose])))[0]

    def _run(self, frame):
        """`frame(challenge, now)` comes at 4 to 15 a second. Return the result, and the film."""
        challenge, film = Challenge.begin(plan(self._chance), self._signin.same_face, 0), []
        times = count(step=1 / self._chance.uniform(4, 15))
        while not (challenge.passed or challenge.failure):
            now = next(times)
            film.append((now, frame(challenge, now)))
            challenge.see(film[-1][1], now)
        return challenge.passed, film

    def _actor(self, person=None, *, light=1.0, coached=True):
        """It turns by 30 or 45 degrees, and from 30 to 45 once told to turn further."""
        chance = self._chance
        head = Head(
            person or chance.choice(self._people),
            sitting=chance.choice((1, 2)),
            tilt=chance.choice((-15, 0, 15)),
            reach=chance.choice((30, 45)) if coached else 30,
            reaction=chance.uniform(0.3, 1.0),
            speed=chance.uniform(60, 200),
        )
        heard = []

        def frame(challenge, now):
            if coached and challenge.coaching == "turn further":
                heard.append(now)
            if heard and now - heard[0] >= head.reaction:
                head.reach = 45
            return self._see(head.frame(challenge.pose, now), light=light)

        return frame

    def _success(self):
        while not (played := self._run(self._actor()))[0]:
            pass
        return zip(*played[1], strict=True)

    def _steer_paper(self, **bend):
        picture = self._chance.choice(self._portraits)
        return self._steer([self._see(picture, degrees=d, **bend) for d in PAPER_ANGLES])

    def _steer_bent(self, **bend):
        """A new print each time: bent at the nose, one in four hollow, and held a little askew."""
        chance = self._chance
        picture, sign = chance.choice(self._portraits), chance.choice((1, 1, 1, -1))
        held = {name: sign * angle for name, angle in bend.items()} | {
            "middle": self._see(picture).place[2],
            "lean": chance.uniform(-15, 15),
            "tip": chance.uniform(-15, 15),
            "blur": chance.choice((0, 0, 1)),
            "light": chance.choice((1, 1, 0.35)),
        }
        takes = (
            self._take(picture, chance.getrandbits(32), degrees=d, **held) for d in PAPER_ANGLES
        )
        return self._steer(takes)

    def _steer(self, views):
        """An attacker who knows what the judge measures, and shows the best view for each pose."""
        usable = [view for view in views if isinstance(view, Glimpse)]
        for ahead in (view for view in usable if abs(view.turn) <= FACING):
            best = {Pose.AHEAD: ahead}
            for view in usable:
                turn = view.turn - ahead.turn
                if (
                    abs(turn) >= TURNED
                    and view.vector @ ahead.vector >= self._signin.same_face
                    and liveness.relief(ahead.sketch, view.sketch, turn) >= RELIEF
                ):
                    best[Pose.LEFT if turn > 0 else Pose.RIGHT] = view
            if len(best) == len(Pose):
                return self._run(lambda challenge, _, best=best: best[challenge.pose])[0]
        return False  # No three views would do.

    def _see(self, jpeg, **how):
        return self._takes(jpeg, self._chance.randrange(TAKES), **how)

    def _take(self, jpeg, take, light=1.0, blur=0, **held):
        """The picture moved a little, with a sensor's noise, and compressed as a browser would."""
        noise = np.random.default_rng([take, len(jpeg)])
        pixels = np.asarray(Image.open(io.BytesIO(jpeg)).convert("RGB"))
        if held:
            pixels = paper(pixels, **held)
        if blur:
            pixels = cv2.GaussianBlur(pixels, (0, 0), blur)
        size = pixels.shape[1::-1]
        move = cv2.getRotationMatrix2D(
            np.divide(size, 2), noise.normal(0, 2), noise.normal(1, 0.02)
        )
        moved = cv2.warpAffine(pixels, move, size, borderMode=cv2.BORDER_REPLICATE)
        noisy = (moved * light + noise.normal(0, 3, moved.shape)).clip(0, 255).astype(np.uint8)
        Image.fromarray(noisy).save(file := io.BytesIO(), "JPEG", quality=80)
        seen = self._signin.look(file.getvalue())
        return replace(seen, frame=None) if isinstance(seen, Glimpse) else seen  # To save memory.


ROWS = {
    "A real head": Trials.live,
    "A real head, in a third of the light": Trials.live_in_dim_light,
    "A real head that never turns past 30 degrees": Trials.live_and_stiff,
    "A still photo": Trials.still,
    "A flat photo, turned up to 75 degrees, steered": Trials.flat_print,
    "NUAA's prints, in order": Trials.nuaa_in_order,
    "NUAA's prints, steered": Trials.nuaa_steered,
    "A change of person midway": Trials.change_of_person,
    "A photo for ahead, its holder's head for the turns": Trials.borrowed_turns,
    "A challenge used again": Trials.reused_challenge,
    "A recording of a success": Trials.recording,
    "The same, looped from a random start": Trials.looped_recording,
    "A photo curled round an upright axis, steered": Trials.curled_print,
    "A photo curled to any radius, askew, steered": Trials.any_curl,
    "A photo folded down the middle, askew, steered": Trials.any_fold,
    "Three photos of one person, swapped as told": Trials.three_photos,
}
SLOW = {Trials.reused_challenge: 50, Trials.any_curl: 5, Trials.any_fold: 5}  # Fewer tries.


def _remembered(relief):
    """The same few pictures meet again and again, and the turn is only where the fit starts."""
    known = cache(relief)
    return lambda ahead, turned, turn: known(ahead, turned, round(turn, 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tuning", action="store_true", help="use the tuning people")
    parser.add_argument("--tries", type=int, default=1500, help="for each row")
    parser.add_argument("--only", default="", help="the rows whose label has this word")
    arguments, clock, rows = parser.parse_args(), Clock(), []
    liveness.relief = _remembered(liveness.relief)
    with throwaway() as gallery, SignIn(gallery, clock=clock) as signin:
        trials = Trials(gallery, signin, clock, arguments.tuning)
        for label, trial in ROWS.items():
            if arguments.only not in label:
                continue
            tries = max(arguments.tries // SLOW.get(trial, 1), 1)
            passed = sum(trial(trials) for _ in range(tries))
            rows.append([label, f"{passed:,} of {tries:,}", f"{passed / tries:.1%}"])
    table(["Shown to the camera", "Passed", "Rate"], rows)
    if len(trials.seconds) < 2:
        return
    low, *_, high = statistics.quantiles(trials.seconds, n=10)
    median = statistics.median(trials.seconds)
    print(f"A pass takes {median:.1f} s; 8 in 10 take from {low:.1f} to {high:.1f} s.")


if __name__ == "__main__":
    main()
