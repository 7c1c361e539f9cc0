"""Commands that take a folder of photos, on all cores, at two sizes."""

import csv
import itertools

from benchmarks.everything import as_command
from benchmarks.harness import show
from tests.support.data import FACE_SETS
from veilface.bulk.folders import list_folder
from veilface.bulk.samples import list_samples

ALL_CORES = True


def report(what, photos, words, expected=(0,)):
    taken, peak = as_command(words, expected)
    show(
        f"{what}, {photos:,} photos",
        f"{taken:.1f} s",
        f"{photos / taken:.0f} a second, {peak:.0f} MB",
    )


def run(scratch):
    """LFW has too few photos for the large import, so each person's are listed over again."""
    lfw = FACE_SETS / "lfw" / "images"
    listed = [*(list_folder(lfw) if lfw.is_dir() else list_samples()).people.items()]
    for photos, each in [(500, 5), (50_000, 25)]:
        rows = [
            (name, photo.resolve())
            for name, person in listed[: photos // each]
            for photo in itertools.islice(itertools.cycle(person.photos), each)
        ]
        with (scratch / "people.csv").open("w") as file:
            csv.writer(file).writerows([("name", "photo"), *rows])
        words = ["import", scratch / "people.csv", "--gallery", scratch / str(photos)]
        report("import", len(rows), words, (0, 1, 2))  # Some of LFW is refused, or unusable.

    for photos in (200, 2000):
        folder, count = scratch / f"{photos} photos", 0
        for name, person in [entry for entry in listed if len(entry[1].photos) > 2]:
            (folder / name).mkdir(parents=True)
            for photo in person.photos[:8]:
                (folder / name / photo.name).symlink_to(photo.resolve())
            if (count := count + len(person.photos[:8])) >= photos:
                break
        gallery = ["--gallery", scratch / "500"]
        report("identify", count, ["identify", *folder.glob("*/*"), *gallery], (0, 1, 2))
        report("evaluate", count, ["evaluate", folder])
        report("calibrate", count, ["calibrate", folder, "--false-match-rate", "0.01", *gallery])
        report("search", count, ["search", photo, folder], (0, 1, 2))
