"""Print the tables of docs/error-rates.md from the public face sets.

    python scripts/error_rates.py DATA [thresholds] [verify] [whole_sets] [identify] [choices]

Thresholds come from LFW's folds 1-3 and from the first half, in sorted order, of the people of
each smaller set. `verify`, `identify` and `choices` are of the remaining people.
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np

from veilface.cli.output import progress_bar, table
from veilface.core.policy import FALSE_MATCH_RATE, Purpose
from veilface.evaluation import FaceSet
from veilface.evaluation.calibration import propose
from veilface.evaluation.features import Described, describe
from veilface.evaluation.rounds import Round, rounds, runs
from veilface.evaluation.searching import galleries, gallery_sizes, search
from veilface.evaluation.verification import compare, verification
from veilface.evaluation.wording import one_in, percent, with_interval
from veilface.recognizers.loading import load_recognizer
from veilface.vision import locating
from veilface.vision.quality import sharpness

SETS = {
    "LFW": "lfw",
    "ORL": "orl",
    "Georgia Tech": "gt",
    "NUAA, live": "nuaa/live",
    "Pointing'04": "pointing04",
}
# Each is a second spelling of a name that LFW also has.
DOUBLES = {"Hassan_Wirajuda"}
SIZES = (1, 3)
Rows = Iterator[list[str]]


@cache
def described(folder: Path) -> Described:
    faces = FaceSet.read(folder, folder / "pairs.txt" if folder.name == "lfw" else None)
    with progress_bar(folder.name) as advance:
        return describe(faces, load_recognizer(), advance)


def half(whole: Described, *, tuning: bool) -> Described:
    faces = whole.faces
    if pairs := faces.pairs:
        photos = np.concatenate([pairs.first[pairs.fold < 3], pairs.second[pairs.fold < 3]])
        first = {faces.names[person] for person in faces.people[photos]}
    else:
        first = set(sorted(faces.names)[: len(faces.names) // 2])
    return whole.only(first if tuning else set(faces.names) - first)


def thresholds(data: Path) -> Rows:
    yield ["set", "people", "provable rate", "verify", "identify"]
    for name, folder in SETS.items():
        tuning = half(described(data / folder), tuning=True)
        tuning = tuning.only(set(tuning.faces.names) - DOUBLES)
        lowest = replace(tuning.recognizer.policy, verify=0, identify=0)
        found = propose(tuning, lowest, FALSE_MATCH_RATE)
        needed = (f"{value:.3f}" for value in (found.after.verify, found.after.identify))
        yield [name, f"{found.people:,}", one_in(found.provable_rate), *needed]


def across_sittings(held: Described, size: int) -> Iterator[Round]:
    """Pointing'04 within 15 degrees of frontal: enrolled at one sitting, and tried at the other."""
    names = [photo.name for photo in held.faces.photos]
    frontal = np.array([all(int(a) <= 15 for a in re.findall(r"[+-](\d+)", n)) for n in names])
    for sitting in "12":
        there = np.array([name[len("person01")] == sitting for name in names])
        own = (photos[(frontal & there)[photos]] for photos in held.by_person())
        enrolments = [run for photos in own for run in runs(photos, size)]
        yield Round(held, enrolments, held.photos[(frontal & ~there)[held.photos]])


def verify(data: Path, *, everybody: bool = False) -> Rows:
    yield ["set", "photos", "false matches", "upper bound", "false non-matches", "with unusable"]
    for name, folder in [*SETS.items(), ("Pointing'04, across sittings", "pointing04")]:
        held = described(data / folder)
        held = held if everybody else half(held, tuning=False)
        for size in SIZES:
            trials = rounds(held, size, strangers=False)
            compared = compare(trials if name in SETS else across_sittings(held, size))
            found = verification(compared, held.faces, held.recognizer.policy.verify, size)
            count = round(found.false_match.value * found.impostor_trials)
            yield [
                *(name, str(size), f"{count:,} of {found.impostor_trials:,}"),
                one_in(found.false_match.high),
                with_interval(found.false_non_match),
                percent(found.false_reject.value),
            ]


def whole_sets(data: Path) -> Rows:
    """Halving a small set drops half its pairs of people, perhaps the most alike."""
    return verify(data, everybody=True)


def identify(data: Path) -> Rows:
    """Beyond the people at hand, only the misses that the threshold causes can be counted."""
    yield ["photos", "people", "threshold", "strangers accepted", "upper bound", "misses"]
    held = half(described(data / "lfw"), tuning=False)
    policy = held.recognizer.policy
    for size in SIZES:
        for count in gallery_sizes(held, size):
            found = search(held, galleries(held, count, size), policy, count, size)
            alarms = round(found.false_alarm.value * found.stranger_trials)
            yield [
                *(str(size), f"{count:,}", f"{found.threshold:.3f}"),
                f"{alarms:,} of {found.stranger_trials:,}",
                one_in(found.false_alarm.high),
                with_interval(found.miss),
            ]
        compared = compare(rounds(held, size, strangers=False))
        for count in (1000, 10_000, 100_000, 1_000_000):
            threshold = policy.threshold(Purpose.IDENTIFY, count)
            misses = verification(compared, held.faces, threshold, size).false_reject
            yield [str(size), f"{count:,}", f"{threshold:.3f}", "", "", with_interval(misses)]


def first_look_only(whole: Described) -> Described:
    """The closer look still confirms the face, but its landmarks are not used."""
    look_closer = locating._look_closer

    def unrefined(detector, pixels, face):
        closer = look_closer(detector, pixels, face)
        return closer and replace(closer, landmarks=face.landmarks)

    with patch.object(locating, "_look_closer", unrefined):
        return describe(whole.faces, whole.recognizer)


def weighted_by_sharpness(held: Described) -> Described:
    weights = np.ones((len(held.usable), 1))
    for photo in np.concatenate(held.by_person()):
        face = held.recognizer.finder.find(held.faces.photos[photo], central=held.faces.central)
        weights[photo] = sharpness(cv2.cvtColor(face.crop, cv2.COLOR_RGB2GRAY).astype(np.float32))
    return replace(held, as_enrolled=held.as_enrolled * weights)


def choices(data: Path) -> Rows:
    """Misses at 1 false match in 10,000, each variant at its own threshold."""
    yield ["set", "photos", "as shipped", "no closer look", "no mirror", "weighted by sharpness"]
    for name, folder in SETS.items():
        whole = described(data / folder)
        held = half(whole, tuning=False)
        variants = [
            held,
            half(first_look_only(whole), tuning=False),
            replace(held, as_enrolled=held.as_probe),
            weighted_by_sharpness(held),
        ]
        for size in SIZES:
            measured = [
                verification(compare(rounds(variant, size, strangers=False)), held.faces, 0, size)
                for variant in variants
            ]
            if all("0.0001" in found.miss_at for found in measured):
                yield [name, str(size), *(percent(m.miss_at["0.0001"].value) for m in measured)]


def main() -> None:
    makers = {make.__name__: make for make in (thresholds, verify, whole_sets, identify, choices)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help=f"holds {', '.join(SETS.values())}")
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(makers)}; default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(makers):
        parser.error(f"there is no table {min(unknown)}")
    for name in arguments.tables or makers:
        print(f"\n{name}")
        header, *rows = makers[name](arguments.data)
        table(header, rows)


if __name__ == "__main__":
    main()
