"""Timing contestants in turns, so that a noisy machine slows all of them alike."""

import json
import multiprocessing
import os
import re
import statistics
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from tests.support.data import FACE_SETS
from veilface import Gallery
from veilface.bulk.samples import list_samples

ROOT = Path(__file__).parent.parent
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"


def isolate(scratch):
    """Keep keys and caches out of the user's folders, and let Python cache its bytecode."""
    os.environ.update(
        XDG_CONFIG_HOME=str(scratch / "config"),
        XDG_CACHE_HOME=str(scratch / "cache"),
        ORT_DISABLE_TELEMETRY="1",
        OPENCV_LOG_LEVEL="ERROR",
    )
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def heading(text):
    print(f"\n{text.splitlines()[0]}", flush=True)


def show(what, figure, note=""):
    print(f"  {what:<46}{figure:>12}  {note}".rstrip(), flush=True)


def against(ratio, *, at_least=None, at_most=None):
    met = ratio >= at_least if at_least else ratio <= at_most
    target = f"at least {at_least:,}" if at_least else f"at most {at_most:,}"
    return f"(target {target}: {'met' if met else 'MISSED'})"


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def in_turns(contestants, rounds):
    """Each contestant returns a list of seconds. After a round to warm up, give their medians."""
    samples = {name: [] for name in contestants}
    for number in range(rounds + 1):
        for name, contestant in contestants.items():
            taken = contestant()
            samples[name] += taken if number else []
    return {name: statistics.median(taken) for name, taken in samples.items()}


def in_a_new_process(work, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(work, *arguments).result()


def megabytes(field, process="self"):
    """A process's resident memory: VmRSS now, or VmHWM at its peak."""
    kibibytes = re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]
    return int(kibibytes) * 1024 / 1e6


class Peer:
    """A contestant of `peers.py`, in the peers' own environment."""

    def __init__(self, name, *arguments):
        command = [PEER_PYTHON, Path(__file__).with_name("peers.py"), name, *arguments]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._process.stdout.readline()  # It is ready.

    def __call__(self):
        print(file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()


def webcam_frames(scratch, per_person=3):
    """Lists of 640x480 JPEGs, one list a person: NUAA's frames, or else ORL faces on a backdrop."""
    if (live := FACE_SETS / "nuaa" / "live").is_dir():
        return [sorted(person.iterdir())[:per_person] for person in sorted(live.iterdir())]
    frames = []
    for name, listed in list_samples().people.items():
        if len(listed.photos) >= per_person and len(frames) < 9:
            frames.append([scratch / f"{name}-{n}.jpg" for n in range(per_person)])
            for photo, path in zip(listed.photos, frames[-1], strict=False):
                frame = Image.new("RGB", (640, 480), "grey")
                frame.paste(Image.open(photo).resize((230, 280), Image.LANCZOS), (200, 100))
                frame.save(path, quality=90)
    return frames


def random_vectors(count, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 128), np.float32)


def crowded_gallery(path, count, allow=()):
    gallery = Gallery.create(path)
    gallery.enroll_vectors(
        [f"person {n}" for n in range(count)], random_vectors(count), allow=allow
    )
    return gallery
