"""The paper's tables, beside ours. Every key and split comes from a fixed seed."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from veilface.bulk.folders import list_files, list_folder
from veilface.bulk.parallel import Progress
from veilface.core.errors import InvalidInputError
from veilface.core.face import Floats
from veilface.core.keys import Key
from veilface.evaluation.tables import Table
from veilface.experiments.cipher_lda import measures
from veilface.experiments.cipher_lda.analysis import near_ciphers
from veilface.experiments.cipher_lda.crops import read_crops, read_grey
from veilface.recognizers.cipher_lda.cipher import Cipher, Image
from veilface.recognizers.cipher_lda.matcher import LdaMatcher

SPLITS = 20
_KEYS = 5
_PROBES = 2  # Of each person's photos; the paper trains on the other 8 of ORL's 10.
_RIGHT, _NONE = "the right key", "no key"
_PAPER_ACCURACY = {_RIGHT: "96.25", _NONE: "8.75", "k = 14": "66.25"}  # Its tables 9 and 10.
_PAPER_MACRO = {
    _RIGHT: "0.97 / 0.96 / 0.96",
    _NONE: "0.02 / 0.09 / 0.04",
    "k = 14": "0.67 / 0.66 / 0.62",
}
_MEASURES = {"npcr": ".2%", "uaci": ".2%", "entropy": ".4f", "gdd": ".3f", "correlation": ".3f"}
_PAPER_IMAGES = {  # Its tables 1, 3 and 4, in the order of _MEASURES.
    "lena": (0.99597, 0.2807, 6.8731, 0.9650, 0.034),
    "cameraman": (0.99467, 0.37075, 6.0497, 0.9793, 0.108),
    "barbara": (0.99908, 0.32736, 5.3528, 0.8117, 0.030),
    "mandrill": (0.99688, 0.29284, 7.2789, 0.8652, -0.017),
    "peppers": (0.99489, 0.31934, 7.5712, 0.9686, -0.013),
    "airplane": (0.99596, 0.19904, 6.7024, 0.9133, 0.031),
    "goldhill": (0.99426, 0.24525, 7.4778, 0.9531, 0.010),
}


@dataclass(slots=True)
class Reproduction:
    """Fractions. `recognition[profile][probe]` has the means over the splits, and their spread."""

    splits: int
    recognition: dict[str, dict[str, dict[str, float]]] = field(default_factory=dict)
    images: dict[str, dict[str, float | None]] = field(default_factory=dict)
    yale: dict[str, tuple[float, float]] = field(default_factory=dict)  # Lowest and highest.

    def tables(self) -> Iterator[Table]:
        if self.recognition:
            ours = self.recognition["paper"]
            yield Table(
                f"Accuracy in per cent, mean and deviation of {self.splits} splits",
                ["probe has", "the paper", *(f"{name} profile" for name in self.recognition)],
                [
                    [probe, _PAPER_ACCURACY.get(probe, "")]
                    + [
                        f"{100 * found[probe]['accuracy']:.2f} ± {100 * found[probe]['spread']:.1f}"
                        for found in self.recognition.values()
                    ]
                    for probe in ours
                ],
            )
            yield Table(
                "Precision / recall / F1, averaged over people",
                ["probe has", "the paper", "paper profile"],
                [
                    [
                        probe,
                        told,
                        " / ".join(f"{ours[probe][m]:.2f}" for m in ("precision", "recall", "f1")),
                    ]
                    for probe, told in _PAPER_MACRO.items()
                ],
            )
        if self.images:
            yield Table(
                f"Test images: the paper / ours, mean of {_KEYS} keys",
                ["image", *_MEASURES],
                [[name, *_beside(name, found)] for name, found in self.images.items()],
            )
        if self.yale:
            told = {"npcr": "99.22% to 99.85%", "uaci": "21.9% to 45.1%"}
            rows = [
                [m, told[m], f"{low:.2%} to {high:.2%}"] for m, (low, high) in self.yale.items()
            ]
            yield Table("Yale faces", ["measure", "the paper", "ours"], rows)


def _beside(name: str, found: dict[str, float | None]) -> Iterator[str]:
    published = next((row for known, row in _PAPER_IMAGES.items() if known in name.lower()), None)
    for at, (measure, form) in enumerate(_MEASURES.items()):
        both = (published[at] if published else None, found[measure])
        yield " / ".join("-" if value is None else format(value, form) for value in both)


def reproduce(data: Path, splits: int = SPLITS, progress: Progress | None = None) -> Reproduction:
    """`data` holds any of orl/, standard/ and yale/, or is itself a folder of people."""
    found = Reproduction(splits)
    sets = {name: data / name for name in ("orl", "standard", "yale") if (data / name).is_dir()}
    if faces := sets.get("orl") if sets else data:
        found.recognition = _recognition(*read_crops(list_folder(faces)), splits, progress)
    for path in _pictures(sets.get("standard")):
        found.images[path.stem] = _statistics(read_grey(path))
    if yale := [read_grey(path) for path in _pictures(sets.get("yale"))]:
        cipher = Cipher(_key(0, n=10, k=14), "paper")
        for measure in (measures.npcr, measures.uaci):
            values = [measure(image, cipher.encrypt(image)) for image in yale]
            found.yale[measure.__name__] = (min(values), max(values))
    return found


def _pictures(folder: Path | None) -> list[Path]:
    return list_files(folder)[0] if folder else []


def _key(seed: int, n: int = 9, k: int = 15) -> Key:
    return Key(seed.to_bytes(32), n=n, k=k)


def _statistics(image: Image) -> dict[str, float | None]:
    runs = []
    for seed in range(_KEYS):  # The paper uses other steps for the first two than for the rest.
        first, second = (Cipher(_key(seed, *s), "paper").encrypt(image) for s in ((8, 10), (6, 12)))
        compared = [measures.gdd(image, second), measures.correlation(image, second)]
        runs.append(
            [
                measures.npcr(image, first),
                measures.uaci(image, first),
                measures.entropy(second),
                *compared,
            ]
        )
    means = np.array(runs, float).mean(axis=0).tolist()
    return {
        name: None if np.isnan(mean) else mean for name, mean in zip(_MEASURES, means, strict=True)
    }


def _recognition(
    crops: Image, owners: list[int], splits: int, progress: Progress | None
) -> dict[str, dict[str, dict[str, float]]]:
    people, counts = np.array(owners), np.bincount(owners)
    if len(counts) < 2 or counts.min() < _PROBES + 2:
        raise InvalidInputError(f"this needs two people or more, with {_PROBES + 2} photos each")
    runs: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for split in range(splits):
        shuffled = np.random.default_rng(split).permutation(len(people))
        tested = np.concatenate(
            [shuffled[people[shuffled] == p][:_PROBES] for p in range(len(counts))]
        )
        taught = np.setdiff1d(shuffled, tested)
        for profile in ("paper", "hardened"):
            cipher = Cipher(_key(split), profile)
            rows, labels = _rows(crops[taught], cipher), people[taught]
            matcher = LdaMatcher(rows, labels.tolist(), paper=profile == "paper", seed=split)
            for probe, used in [(_RIGHT, cipher), (_NONE, None), *near_ciphers(cipher, 112, 92)]:
                named = matcher.name(_rows(crops[tested], used))
                macro = precision_recall_fscore_support(
                    people[tested], named, average="macro", zero_division=0
                )
                runs[profile, probe].append([float((named == people[tested]).mean()), *macro[:3]])
        if progress:
            progress(split + 1, splits)

    summary: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for (profile, probe), table in runs.items():
        values = [*np.mean(table, axis=0).tolist(), float(np.std(table, axis=0)[0])]
        names = ("accuracy", "precision", "recall", "f1", "spread")
        summary["default" if profile == "hardened" else profile][probe] = dict(
            zip(names, values, strict=True)
        )
    return dict(summary)


def _rows(crops: Image, cipher: Cipher | None) -> Floats:
    return np.array([(cipher.encrypt(crop) if cipher else crop).ravel() for crop in crops], "f4")
