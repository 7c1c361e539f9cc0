"""Commands that take a folder of photos, on all cores, at two sizes."""

import itertools
import shutil

from benchmarks.everything import as_command
from benchmarks.harness import show
from tests.support.data import FACE_SETS
from veilface import Gallery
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


def copies(folder, listed, photos, each):
    """LFW has too few photos for the large import, so each person's are copied over again."""
    for name, person in listed[: photos // each]:
        (folder / name).mkdir(parents=True)
        for number, photo in zip(range(each), itertools.cycle(person.photos)):
            shutil.copyfile(photo, folder / name / f"{number}{photo.suffix}")
    return len([*folder.glob("*/*")])


def run(scratch):
    lfw = FACE_SETS / "lfw" / "images"
    listed = [*(list_folder(lfw) if lfw.is_dir() else list_samples()).people.items()]
    for photos, each in [(500, 5), (50_000, 25)]:
        folder, path = scratch / f"to import {photos}", scratch / str(photos)
        count = copies(folder, listed, photos, each)
        report("import", count, ["import", folder, "--gallery", path], (0, 1, 2))
        with Gallery.open(path) as gallery:  # Some of LFW is refused, or unusable.
            show("  people enrolled", f"{len(gallery.people()):,}", f"of {count // each:,}")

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
