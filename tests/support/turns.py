"""A head that turns as it is told, played by Pointing'04's photos of real heads.

head = Head(person=1)
gallery.enroll("Ada", portraits(1))           # From the other sitting.
jpeg = head.frame("left", time.time())        # Call it for each frame, with the current pose.
"""

from functools import cache

import cv2
import numpy as np

from tests.support.data import FACE_SETS
from veilface.service.signin import Instruction

PANS = range(-45, 46, 15)
_SIDES = {"ahead": 0, "left": -1, "right": 1}  # The set counts pan towards the person's right.


@cache
def photo(person, pan=0, *, sitting=1, tilt=0):
    """A JPEG's bytes. People are 1 to 10, sittings 1 and 2, and angles multiples of 15."""
    folder = FACE_SETS / "pointing04" / f"Person{person:02}"
    return next(folder.glob(f"person{person:02}{sitting}??{tilt:+}{pan:+}.jpg")).read_bytes()


def portraits(person, sitting=2):
    return [photo(person, pan, sitting=sitting) for pan in (0, -15, 15)]


class Head:
    """It reacts after `reaction` seconds, then turns at `speed` degrees a second to `reach`."""

    def __init__(self, person, *, sitting=1, tilt=0, reach=45, reaction=0.3, speed=150):
        self.person, self.sitting, self.tilt = person, sitting, tilt
        self.reach, self.reaction, self.speed = reach, reaction, speed
        self._pose, self._told, self._then, self._angle, self._aim = "ahead", 0, None, 0, 0

    def pan(self, pose, now):
        """The nearest angle of which there is a photo."""
        if pose != self._pose:
            self._pose, self._told = pose, now
        if now - self._told >= self.reaction:
            self._aim = _SIDES[pose] * self.reach
        most = 0 if self._then is None else self.speed * (now - self._then)
        self._angle += min(max(self._aim - self._angle, -most), most)
        self._then = now
        return min(PANS, key=lambda pan: abs(pan - self._angle))

    def frame(self, pose, now):
        return photo(self.person, self.pan(pose, now), sitting=self.sitting, tilt=self.tilt)


class Clock:
    """For `SignIn(gallery, clock=...)`, so that a challenge takes no real time."""

    def __init__(self):
        self.now = 1_000_000.0

    def __call__(self):
        return self.now


def play(signin, clock, frame, station="kiosk", rate=5, **claim):
    """Answer a whole challenge with `frame(pose, now)`, and return its outcome."""
    answer = signin.begin(station, **claim)
    while isinstance(answer, Instruction):
        clock.now += 1 / rate
        answer = signin.advance(station, answer.token, frame(answer.pose, clock.now))
    return answer


def paper(picture, degrees, *, curl=0.0):
    """A print of an RGB array, turned about its upright axis and seen from 1.5 widths away.

    `curl` bends it first, round an upright cylinder: the angle between its two edges, in radians.
    """
    height, width = picture.shape[:2]
    across, angle, distance = np.arange(width) - width / 2, np.radians(degrees), 1.5 * width
    radius = width / (curl or 1e-6)
    x, z = radius * np.sin(across / radius), radius * (1 - np.cos(across / radius))
    x, z = x * np.cos(angle) + z * np.sin(angle), z * np.cos(angle) - x * np.sin(angle)
    scale = distance / (distance + z)
    facing = np.gradient(x * scale) > 0
    seen = (x * scale)[facing]
    columns = np.interp(across, seen, np.flatnonzero(facing), left=-9, right=-9)
    rows = (np.arange(height)[:, None] - height / 2) / np.interp(across, seen, scale[facing])
    source = np.dstack(np.broadcast_arrays(columns, rows + height / 2)).astype(np.float32)
    return cv2.remap(picture, source, None, cv2.INTER_LINEAR, borderValue=(128, 128, 128))
