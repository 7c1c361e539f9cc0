"""`watch` on a 640x480 H.264 video of four visits, played at 30 frames a second; 10,000 enrolled.

A video cannot follow a random challenge, so here every challenge has the same steps.
"""

import json
import random
import shutil
import time
from itertools import pairwise
from unittest.mock import patch

from benchmarks.harness import against, random_vectors, show
from tests.doors.peers import NOBODY, Receiver, film
from tests.support.data import FACE_SETS
from tests.support.turns import Head, photo, portraits
from veilface import Gallery
from veilface.service.events.outbox import Outbox
from veilface.service.events.webhook import Webhook
from veilface.service.signin import Instruction, SignIn
from veilface.service.watch.camera import Camera
from veilface.service.watch.visits import Watcher
from veilface.vision.liveness import plan

RATE, EACH_POSE, GAP, CROWD = 30, 2.2, 3, 9_999
STEPS = plan(random.Random(0))
EXPECTED = ["match", "no_match", "not_live", "match"]


def obeying(person):
    """The frames of a visit, and the second in it at which its last pose has been held enough."""
    head, frames = Head(person, reaction=0), []
    for step in STEPS:
        for _ in range(round(EACH_POSE * RATE)):
            frames.append(head.frame(step.pose, len(frames) / RATE))
    start = len(frames) - round(EACH_POSE * RATE)  # Of the last turn, so the turn counts as delay.
    return frames, start / RATE + STEPS[-1].hold


def four_visits(path):
    """Ada, a stranger, Ada's photo and Ada again. Also gives when each head's challenge can end."""
    frames, ends = [], []
    for visit, end in (obeying(6), obeying(7), ([photo(6)] * 8 * RATE, None), obeying(6)):
        frames += [NOBODY] * GAP * RATE
        ends.append(end and len(frames) / RATE + end)
        frames += visit
    return film(path, frames, RATE, "640x480"), ends


def run(scratch):
    if not ((FACE_SETS / "pointing04").is_dir() and shutil.which("ffmpeg")):
        return show("skipped", "", "it needs ffmpeg, and pointing04 in VEILFACE_FACE_SETS")
    video, ends = four_visits(scratch / "door.mp4")
    with (
        Gallery.create(scratch / "gallery") as gallery,
        Receiver() as receiver,
        patch("veilface.service.signin.plan", return_value=STEPS),
    ):
        gallery.enroll_vectors(map(str, range(CROWD)), random_vectors(CROWD), allow="door")
        gallery.enroll("Ada", portraits(6), allow="door")
        Outbox(gallery).add(Webhook(url=receiver.url, grants_for=("door",)))
        with SignIn(gallery) as signin:
            signin.warm_up()
            with Camera(str(video), lambda _: None) as camera:
                start, judged = time.monotonic(), []
                for news in Watcher(signin, "bench", "door").watch(camera.frames()):
                    judged.append(time.monotonic() if isinstance(news, Instruction) else None)
        reasons = [json.loads(body)["data"]["reason"] for body, _ in receiver.requests.queue]

    met = "met" if reasons == EXPECTED else "MISSED"
    show("events at a webhook", len(reasons), f"{', '.join(reasons)} (one for each visit: {met})")
    gaps = [after - before for before, after in pairwise(judged) if before and after]
    rate = len(gaps) / sum(gaps)
    show("frames judged in a challenge", f"{rate:.1f} /s", against(rate, at_least=15))
    if reasons == EXPECTED:
        delay = max(at - start - end for at, end in zip(receiver.times, ends, strict=True) if end)
        show(
            "longest from a challenge's end to its event",
            f"{delay:.2f} s",
            against(delay, at_most=1),
        )
    return None
