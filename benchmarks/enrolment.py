"""Enrolment, as the gallery grows."""

from functools import partial

from benchmarks.harness import (
    against,
    crowded_gallery,
    in_turns,
    random_vectors,
    seconds,
    show,
    webcam_frames,
)
from veilface import Gallery

MANY = 100_000


def one_more(gallery, photos):
    taken = [seconds(gallery.enroll, f"face {n}", photo) for n, photo in enumerate(photos)]
    for number in range(len(photos)):
        gallery.forget(f"face {number}")
    return taken


def run(scratch):
    photos = [frames[0] for frames in webcam_frames(scratch)]
    names, vectors = [f"person {n}" for n in range(MANY)], random_vectors(MANY)
    with (
        Gallery.create(scratch / "large") as large,
        crowded_gallery(scratch / "small", 1000) as small,
    ):
        rate = MANY / seconds(large.enroll_vectors, names, vectors)
        contestants = {
            1000: partial(one_more, small, photos),
            MANY: partial(one_more, large, photos),
        }
        medians = in_turns(contestants, rounds=4)
    show("enroll_vectors of 100,000", f"{rate:,.0f} /s", against(rate, at_least=5000))
    ratio = medians[MANY] / medians[1000]
    show("one more enroll, at 1,000 people", f"{medians[1000] * 1e3:.1f} ms")
    verdict = f"{ratio:.2f}x {against(ratio, at_most=3)}"
    show("one more enroll, at 100,000 people", f"{medians[MANY] * 1e3:.1f} ms", verdict)
