"""A 640x480 JPEG file to a decision, warm, with 10,000 enrolled. Peers stop at the vector."""

import os
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import (
    Peer,
    against,
    crowded_gallery,
    in_turns,
    seconds,
    show,
    webcam_frames,
)
from veilface.vision.models.catalogue import SFACE, YUNET_FILE
from veilface.vision.models.graphs import plain_graph

PEERS = {
    "opencv": ("OpenCV, detecting at 640x480", 3),
    "opencv-small": ("OpenCV, detecting at our 128x96", None),
    "deepface": ("DeepFace, same models", 5),
    "face_recognition": ("face_recognition", 10),
}


def models_for_peers(scratch):
    """Our two models with their weights unpacked, since the peers cannot load them as they are."""
    weights = scratch / "peers" / ".deepface" / "weights"
    weights.mkdir(parents=True)
    for name in (YUNET_FILE, SFACE.file):
        graph = plain_graph(Path(os.environ["VEILFACE_MODELS"], name).read_bytes())
        (weights / name.replace("_int8bq", "")).write_bytes(graph)
    return scratch / "peers"


def run(scratch):
    people = webcam_frames(scratch)
    probes = [photo for photos in people for photo in photos[1:]]
    models = models_for_peers(scratch)
    with ExitStack() as stack:
        gallery = stack.enter_context(crowded_gallery(scratch / "gallery", 10_000 - len(people)))
        for number, photos in enumerate(people):
            gallery.enroll(f"face {number}", photos[0])
        contestants = {name: stack.enter_context(Peer(name, models, *probes)) for name in PEERS}
        contestants["ours"] = lambda: [seconds(gallery.identify, photo) for photo in probes]
        medians = in_turns(contestants, rounds=5)
        accepted = sum(bool(gallery.identify(photo)) for photo in probes)

    ours = medians["ours"]
    show("veilface identify", f"{ours * 1e3:.1f} ms", f"{accepted} of {len(probes)} accepted")
    for name, (label, target) in PEERS.items():
        ratio = medians[name] / ours
        verdict = against(ratio, at_least=target) if target else ""
        show(label, f"{medians[name] * 1e3:.1f} ms", f"{ratio:.2f}x ours {verdict}")
