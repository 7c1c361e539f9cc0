import io
import json
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from PIL import Image

from tests.doors.peers import (
    NOBODY,
    PATIENCE,
    Receiver,
    film,
    free_port,
    lines,
    mosquitto,
    needs_program,
    rtsp_address,
    rtsp_camera,
    running,
    until,
)
from tests.support.cluster import running as running_cluster
from tests.support.command import COMMAND, veilface
from tests.support.data import ROOT, needs
from tests.support.pictures import saved
from tests.support.turns import Head, photo, portraits
from veilface import Gallery, InvalidInputError, UnavailableError
from veilface.service.events.outbox import Outbox
from veilface.service.events.webhook import Webhook
from veilface.service.signin import Instruction, Outcome, SignIn
from veilface.service.watch.camera import Camera
from veilface.service.watch.visits import Watcher

with_heads = needs("pointing04")


@cache
def pixels(jpeg):
    return np.asarray(Image.open(io.BytesIO(jpeg)))


def visits(signin, clock, scenes, **options):
    """Each scene is (seconds, a JPEG or a function of pose and time). Return the outcomes."""
    pose, outcomes = "ahead", []

    def frames():
        for seconds, shown in scenes:
            for _ in range(round(seconds * 5)):
                clock.now += 0.2
                frame = shown(pose, clock.now) if callable(shown) else shown
                yield pixels(frame) if isinstance(frame, bytes) else frame

    for news in Watcher(signin, "door", "lab", **options).watch(frames(), clock):
        pose = news.pose if isinstance(news, Instruction) else "ahead"
        outcomes += [news] if isinstance(news, Outcome) else []
    return [(outcome.reason, outcome.person, bool(outcome.grant)) for outcome in outcomes]


GRANTED, NAMED = ("match", "Ada", True), ("match", "Ada", False)
STRANGER, NOT_LIVE, LEFT = ((reason, None, False) for reason in ("no_match", "not_live", "no_face"))


@with_heads
def test_each_visit_has_one_outcome(signin, clock):
    scenes = [
        (16, Head(1).frame),
        *[(1, NOBODY), (1, photo(1)), (3, pixels(photo(1)) // 8), (1, photo(1))],  # Still there.
        (17, Head(3).frame),  # The next in the queue, with no gap.
        *[(2.4, NOBODY), (0.4, photo(2)), (1, NOBODY), (2, photo(2, 45))],  # Passers-by.
        *[(9, photo(1)), (2.4, NOBODY)],
        *[(1, photo(1)), (3, None)],  # The stream is lost.
        (16, Head(1).frame),
    ]
    assert visits(signin, clock, scenes) == [GRANTED, STRANGER, NOT_LIVE, LEFT, GRANTED]


@with_heads
def test_it_stays_with_its_visitor_when_another_comes_into_view(signin, clock):
    head, start = Head(1), clock.now

    def frame(pose, now):
        beside = NOBODY if now < start + 2 else photo(3)
        return np.hstack([pixels(head.frame(pose, now)), pixels(beside)])

    assert visits(signin, clock, [(16, frame)]) == [GRANTED]


@with_heads
def test_naming_asks_nothing_and_grants_nothing(signin, clock):
    scenes = [(3, photo(1, 15)), (3, photo(3)), (2.4, NOBODY), (0.6, photo(1))]
    assert visits(signin, clock, scenes, name_only=True) == [NAMED, STRANGER, NAMED]


@with_heads
def test_it_goes_on_after_the_gallery_has_failed(signin, clock, heads, monkeypatch):
    def down(*_, **__):
        monkeypatch.undo()
        raise UnavailableError("too few nodes answer")

    monkeypatch.setattr(type(heads), "identify_vector", down)
    scenes = [(3, photo(1)), (2.4, NOBODY), (2, photo(1))]
    assert visits(signin, clock, scenes, name_only=True) == [("unavailable", None, False), NAMED]


@needs_program("ffmpeg")
def test_a_slow_reader_gets_the_newest_frame(tmp_path):
    shades = [Image.new("RGB", (64, 48), (8 * n, 0, 0)) for n in range(30)]
    for shade in shades:
        shade.paste("black", (32, 0, 64, 48))
    video = film(tmp_path / "é.mp4", [saved(shade, "JPEG") for shade in shades], 30)
    with Camera(str(video), print, mirrored=True) as camera:
        frames = (frame for frame in camera.frames() if frame is not None)
        next(frames)
        camera._reader.join()
        (last,) = frames
    assert last[9, [9, -9]] == pytest.approx(np.array([(0, 0, 0), (232, 0, 0)]), abs=5)


def test_a_bad_source_is_named_but_never_its_password(tmp_path):
    (text := tmp_path / "notes.txt").write_text("no video")
    for source, problem in (
        (tmp_path / "missing.mp4", "no file .*missing.mp4"),
        (text.rename(text.with_suffix(".mp4")), "cannot open .*notes.mp4"),
        (tmp_path, "cannot open"),
        ("97", "cannot open webcam 97"),
        ("ftp://me:s3cret@127.0.0.1/", "a source is"),
        ("me:s3cret@127.0.0.1/", "a source is"),
        ("rtsp://me:s3cret/x@127.0.0.1/", "percent-encoded"),
    ):
        with pytest.raises(InvalidInputError, match=problem) as raised:
            Camera(str(source), print)
        assert "s3cret" not in str(raised.value)


@with_heads
@needs_program("ffmpeg")
def test_a_video_file_plays_at_its_own_speed(heads, folder, tmp_path):
    video = film(tmp_path / "yard.mp4", [photo(1)] * 20 + [photo(3)] * 35, 10)
    ran = veilface("watch", video, "--name-only", "--gallery", folder, "--json")
    told = [(record["reason"], record["person"], record["grant"]) for record in ran.records]
    assert (ran.status, told) == (1, [("match", "Ada", None), ("no_match", None, None)])
    (still := tmp_path / "ada.jpg").write_bytes(photo(1))
    assert veilface("watch", still, "--for", "lab", "--gallery", folder)[:2] == (2, "")
    assert "--for RESOURCE" in veilface("watch", video, "--gallery", folder).err


@with_heads
@needs_program("ffmpeg")
def test_a_door_of_a_cluster_needs_no_right_but_its_resource(heads, clock, tmp_path):
    with running_cluster(tmp_path / "cluster", settings=heads.settings) as cluster:
        with Gallery.open(cluster.folder) as admin:
            admin.enroll("Ada", portraits(1), allow="lab")
        edge = cluster.add_edge("door", resources=("lab",))
        with Gallery.open(edge) as door, SignIn(door, clock=clock) as signin, Receiver() as hook:
            Outbox(door).add(Webhook(url=hook.url, grants_for=("lab",)))
            assert visits(signin, clock, [(16, Head(1).frame)]) == [GRANTED]
            assert signin.grants.redeem(json.loads(hook.next()[0])["data"]["grant"], "lab")
        video = film(tmp_path / "door.mp4", [photo(1)] * 20, 10)
        ran = veilface("watch", video, "--for", "lab", "--name-only", "--gallery", edge)
        assert ran.out.endswith("recognised: Ada\n"), ran.err


@with_heads
@needs_program("ffmpeg")
@needs_program("mediamtx")
@needs_program("mosquitto_sub")
def test_from_a_camera_that_drops_out_to_an_open_door(heads, folder, tmp_path, monkeypatch):
    """Every part is a process of its own, as in docs/watch.md."""
    monkeypatch.setenv("VEILFACE_GALLERY", str(folder))
    rtsp, mqtt, head, pose = free_port(), free_port(), Head(1), "ahead"
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    (keys := tmp_path / "keys.json").write_text(veilface("grants", "keys").out)
    with ExitStack() as stack:
        start = stack.enter_context
        veilface("events", "mqtt", start(mosquitto(tmp_path, mqtt)), "--grants-for", "lab")
        topic = ("-h", "127.0.0.1", "-p", mqtt, "-t", "veilface/lab/grant")
        listener = start(running("mosquitto_sub", *topic, stdout=subprocess.PIPE))
        relay = (sys.executable, ROOT / "examples" / "door_relay.py", "lab", keys)
        start(running(*relay, "touch", tmp_path / "opened", stdin=listener.stdout))
        watching = ("watch", rtsp_address(rtsp), "--for", "lab", "--json", "--prompts")
        watch = start(running(*COMMAND, *watching, **piped))
        results, notices = lines(watch.stdout), lines(watch.stderr)
        address = f"rtsp://127.0.0.1:{rtsp}"

        def hear(text):
            assert notices.get(timeout=PATIENCE).startswith(text)

        hear(f"no picture from {address};")
        with rtsp_camera(tmp_path, rtsp, lambda: NOBODY):
            hear(f"watching {address}\n")
        hear(f"no picture from {address};")
        with rtsp_camera(tmp_path, rtsp, lambda: head.frame(pose, time.time())):
            hear(f"watching {address}\n")
            while "reason" not in (record := json.loads(results.get(timeout=PATIENCE))):
                pose = record["pose"] or pose
            assert (record["message"], record["person"]) == ("the face matches Ada", "Ada")
            until((tmp_path / "opened").exists)
            watch.terminate()
            assert watch.wait(PATIENCE) == 0
        assert results.empty()
        assert notices.empty()
