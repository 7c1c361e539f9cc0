"""The autoregressive method: a colour face's features, and its index at 10,000 templates."""

import numpy as np

from benchmarks.harness import against, in_turns, seconds, show
from tests.support.data import FACE_SETS, people
from veilface.core.errors import PhotoError
from veilface.experiments.arbbpnn.retrieval import Collection
from veilface.recognizers.arbbpnn.profiles import profile_named
from veilface.recognizers.arbbpnn.recognizer import load

TEMPLATES = 10_000
KEYS = 40
NEAREST = 10


def faces():
    """Aligned colour faces: LFW's, or else ORL's, in light that changes colour."""
    photos = sorted(FACE_SETS.glob("lfw/images/*/*_0001.jpg"))[:500]
    light, aligner = 1 if photos else np.linspace((1, 0.8, 0.6), (0.8, 0.8, 1), 80), load()
    for photo in photos or [photo for person in people() for photo in person]:
        try:
            yield (aligner.crop(photo, central=True) * light).astype(np.uint8)
        except PhotoError:
            continue


def run(scratch):
    crops = list(faces())
    for name in (None, "paper"):
        profile, label = profile_named(name), f"{name or 'default'} profile"
        rows = np.array([profile.features(crop) for crop in crops])
        taken = 1e3 * np.median([seconds(profile.features, crop) for crop in crops[:100]])
        show(f"{label}: features", f"{taken:.1f} ms", against(taken, at_most=30))
        compare_searches(label, profile, rows[:KEYS], rows[KEYS:])


def compare_searches(label, profile, keys, rows):
    """Each template is an enrolment from two real faces, drawn by lot."""
    pairs = np.random.default_rng(0).integers(len(rows), size=(TEMPLATES, 2))
    templates = np.array([profile.matcher.template(rows[pair]) for pair in pairs])
    full, indexed = (Collection(templates, profile, indexed=wanted) for wanted in (False, True))

    def searching(collection):
        return lambda: [seconds(collection.search, key, profile.level) for key in keys]

    medians = in_turns({"full": searching(full), "indexed": searching(indexed)}, rounds=2)
    nearest = np.argsort(-profile.matcher.nearness(keys, templates))[:, :NEAREST]
    kept = [
        np.isin(best, np.concatenate([members for members, _ in indexed.shelves_for(key)]))
        for key, best in zip(keys, nearest, strict=True)
    ]
    ratio = medians["full"] / medians["indexed"]
    show(f"{label}: full scan", f"{medians['full'] * 1e3:.1f} ms")
    show(
        f"{label}: indexed",
        f"{medians['indexed'] * 1e3:.1f} ms",
        f"{ratio:.2f}x as fast {against(ratio, at_least=2)}; "
        f"recall of the nearest {NEAREST}: {np.mean(kept):.0%}",
    )
