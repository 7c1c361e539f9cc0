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


def paper(picture, degrees, *, curl=0.0, fold=0.0, lean=0.0, tip=0.0, middle=None):
    """A print of an RGB array, turned about its upright axis and seen from 1.5 widths away.

    `curl` bends it first, round a cylinder, and `fold` creases it: each is the angle between its
    two edges, in radians, and is negative for a hollow. The axis goes through the point `middle`.
    It may `lean` to one side on the print, and `tip` towards the camera, both in degrees.
    """
    height, width = picture.shape[:2]
    centre, grey = np.array([width / 2, height / 2]), (128, 128, 128)
    middle = centre if middle is None else np.asarray(middle, float)
    upright = cv2.getRotationMatrix2D(middle, lean, 1)
    upright[:, 2] += centre - middle
    picture = cv2.warpAffine(picture, upright, (width, height), borderValue=grey)

    across, distance = np.arange(width) - width / 2, 1.5 * width
    slope = curl * across / width + fold / 2 * np.sign(across + 0.5) - np.radians(degrees)
    x, z = np.cumsum(np.cos(slope)), np.cumsum(np.sin(slope))
    x, z = x - x[width // 2], z - z[width // 2]
    scale = distance / (distance + z)
    facing = np.flatnonzero((np.gradient(x * scale) > 0) & (abs(slope) < np.pi))
    runs = np.split(facing, np.flatnonzero(np.diff(facing) > 1) + 1)
    facing = max(runs, key=len)
    seen = (x * scale)[facing]
    rows = (np.arange(height)[:, None] - height / 2) / np.interp(across, seen, scale[facing])
    # Tipping moves each column up or down by its depth, and makes its top nearer than its foot.
    sine, cosine = np.sin(np.radians(tip)), np.cos(np.radians(tip))
    depths = np.interp(across, seen, z[facing])
    rows = (rows + depths * sine) / (cosine - rows * sine / (distance + depths))
    nearness = 1 + rows * sine / (distance + depths)
    columns = np.interp(across * nearness, seen, facing, left=-9, right=-9)
    source = np.dstack([columns, rows + height / 2]).astype(np.float32)
    bent = cv2.remap(picture, source, None, cv2.INTER_LINEAR, borderValue=grey)
    back = cv2.getRotationMatrix2D(centre, -lean, 1)
    return cv2.warpAffine(bent, back, (width, height), borderValue=grey)
