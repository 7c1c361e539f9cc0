"""A whole process that verifies one photo, with 10,000 enrolled."""

import subprocess
import sys
from pathlib import Path

from benchmarks.harness import (
    PEER_PYTHON,
    against,
    crowded_gallery,
    in_turns,
    seconds,
    show,
    webcam_frames,
)

_ENCODE = """
import sys, face_recognition as peer, numpy
vector = peer.face_encodings(peer.load_image_file(sys.argv[1]))[0]
"""
PEER_ENROL = _ENCODE + "numpy.save(sys.argv[2], vector)"
PEER_VERIFY = _ENCODE + "sys.exit(not peer.compare_faces([numpy.load(sys.argv[2])], vector)[0])"


def timed(*command):
    return [seconds(subprocess.run, command, check=True, capture_output=True)]


def run(scratch):
    enrolled, probe, *_ = webcam_frames(scratch)[0]
    with crowded_gallery(scratch / "gallery", 9999) as gallery:
        gallery.enroll("Ada", enrolled)
    timed(PEER_PYTHON, "-c", PEER_ENROL, enrolled, scratch / "ada.npy")
    veilface = Path(sys.executable).with_name("veilface")
    contestants = {
        "ours": lambda: timed(veilface, "verify", "Ada", probe, "--gallery", scratch / "gallery"),
        "peer": lambda: timed(PEER_PYTHON, "-c", PEER_VERIFY, probe, scratch / "ada.npy"),
    }
    medians = in_turns(contestants, rounds=9)
    ratio = medians["peer"] / medians["ours"]
    show("veilface verify", f"{medians['ours']:.2f} s")
    verdict = f"{ratio:.2f}x ours {against(ratio, at_least=2)}"
    show("a face_recognition script", f"{medians['peer']:.2f} s", verdict)
