"""Print the thresholds of the method `arbbpnn`: python scripts/arbbpnn_calibrate.py DATA

They come from NUAA's live frames, Yale, and the Georgia Tech people who are never reported on.
Each set counts in colour, grey and sepia, and with everybody turned 35 degrees the same way.
The worst case sets every threshold.
"""

import sys
from pathlib import Path

import numpy as np
from arbbpnn_train import turned

from veilface.evaluation.facesets import FaceSet
from veilface.experiments.arbbpnn.measures import claims
from veilface.experiments.arbbpnn.sets import GEORGIA_TECH
from veilface.recognizers.arbbpnn.crops import face_region, ready_crop
from veilface.recognizers.arbbpnn.profiles import LEVELS, profile_named
from veilface.recognizers.arbbpnn.recognizer import load

MARGIN = 0.05  # Above the highest score of any stranger, since these people are few.
ENROLMENT_SIZES = (1, 3, 5, 10)
LOOKS = {
    "colour": lambda face: face,
    "grey": lambda face: face.mean(axis=2, keepdims=True) * (1, 1, 1),
    "tinted": lambda face: face.mean(axis=2, keepdims=True) * (1, 0.85, 0.7),
}
TURNS = {"turned left": np.array([-0.7, 0]), "turned right": np.array([0.7, 0])}


def calibration_sets(data):
    yale = {}
    for photo in sorted((data / "yale").glob("subject*")):
        yale.setdefault(photo.stem, []).append(photo)
    gt = {name: sorted((data / "gt" / name).iterdir()) for name in sorted(GEORGIA_TECH.tuned_on)}
    nuaa = FaceSet.read(data / "nuaa" / "live")
    return {"NUAA": nuaa, "Yale": FaceSet.of(yale), GEORGIA_TECH.title: FaceSet.of(gt)}


def views(faces, finder):
    """Each look's crops. Without a `finder`, the photos are ready crops, which cannot be turned."""
    pictures = [finder.find(photo).crop if finder else ready_crop(photo) for photo in faces.photos]
    region = face_region if finder else np.ascontiguousarray
    for look, change in LOOKS.items():
        yield look, [region(np.uint8(change(picture))) for picture in pictures]
    for look, turn in TURNS.items() if finder else ():
        crops = [region(np.uint8(turned(picture, turn))) for picture in pictures]
        yield look, crops
        yield f"{look}, grey", [np.uint8(LOOKS["grey"](crop)) for crop in crops]


def calibrate(name, sets):
    profile, finder, highest, bars = profile_named(name), load().finder, 0, np.zeros(len(LEVELS))
    for title, faces in sets.items():
        as_it_is = title == GEORGIA_TECH.title and not profile.aligns
        people, everyone = faces.people, np.ones(len(faces.people), bool)
        for look, crops in views(faces, None if as_it_is else finder):
            rows = np.array([profile.features(crop) for crop in crops])
            singles = profile.matcher.scores(rows, rows)[people[:, None] != people]
            bars = np.maximum(bars, np.quantile(singles, 1 - np.array(LEVELS), method="higher"))
            tried = [
                claims(profile.matcher, rows, people, size, everyone, everyone)
                for size in ENROLMENT_SIZES
            ]
            worst = max(singles.max(), *(scored.impostor.max() for scored in tried))
            highest, low = max(highest, worst), np.quantile(tried[0].genuine, 0.05)
            print(f"  {title}, {look}: strangers reach {worst:.3f}; 95% of own pairs {low:.3f}")
    verify = np.ceil(100 * (highest + MARGIN)) / 100
    print(f"{name or 'default'}: verify={verify:.2f}, identify={verify + 0.02:.2f}")
    print(f"calibrated={tuple((np.ceil(1000 * bars) / 1000).tolist())}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for profile_name in (None, "crops"):
        calibrate(profile_name, calibration_sets(Path(sys.argv[1])))
