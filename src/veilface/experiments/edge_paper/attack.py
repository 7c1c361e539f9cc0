"""Three ways to read secure-knn's templates, and the same three against the default method."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from veilface.core.policy import Purpose
from veilface.evaluation.tables import Table
from veilface.experiments.edge_paper.insiders import METHODS, Insider, filled, random_faces
from veilface.gallery import Gallery
from veilface.recognizers.vectors import normalised
from veilface.vaults.secure_knn import matching
from veilface.vaults.secure_knn.field import Integers, P
from veilface.vaults.secure_knn.scheme import KnnScheme
from veilface.vaults.secure_knn.vectors import extend_probe
from veilface.vision.models.catalogue import SFACE
from veilface.wire.rounds import Array


@dataclass(frozen=True, slots=True)
class Break:
    method: str
    attack: str
    used: str
    victims: int
    exact: int  # Templates recovered value for value.
    admitted: int  # Guesses that the gallery accepts as their victim.
    cosine: float  # Between guess and template, on average.


def attack(victims: int, dimensions: int = SFACE.dimensions) -> Iterator[Break]:
    """The templates are random. The first few are known to the attacker, and are not victims."""
    random, known = np.random.default_rng(), KnnScheme(dimensions).rows
    faces = random_faces(known + victims, dimensions, random)
    for method in METHODS:
        with (
            filled(faces, method=method, dimensions=dimensions, threshold=SFACE.verify) as gallery,
            closing(Insider(gallery)) as insider,
        ):
            truth = insider.scheme.quantise(faces)
            probes = insider.scheme.quantise(random_faces(dimensions + 1, dimensions, random))
            threshold = gallery.policy().threshold(Purpose.IDENTIFY, len(faces))
            for name, (used, guesses) in {
                "known pairs": known_pairs(insider, truth[:known]),
                "one node's key": one_nodes_key(insider),
                "revealed scores": revealed_scores(insider, probes, threshold),
            }.items():
                yield Break(method, name, used, victims, *_judged(gallery, guesses, truth, known))


def known_pairs(insider: Insider, known: Array) -> tuple[str, Array]:
    """From one node's columns without its key, and the first templates in the clear.

    Decrypting is linear. So once a column is written as a sum of known ones, its template is
    the same sum of theirs.
    """
    modulus = P if isinstance(insider.scheme, KnnScheme) else np.iinfo(insider.scheme.dtype).max + 1
    sums, pivots = _eliminate(insider.columns.astype(np.int64), len(known), modulus)
    guesses = sums[: len(pivots)].T @ known[pivots].astype(np.int64)
    return f"{len(pivots)} pairs", (guesses + modulus // 2) % modulus - modulus // 2


def one_nodes_key(insider: Insider) -> tuple[str, Array]:
    """From one node's store and every key that it holds."""
    return "1 node", insider.scheme.recover(insider.keeper, {insider.node: insider.columns})


def revealed_scores(insider: Insider, probes: Array, threshold: float) -> tuple[str, Array]:
    """From all that the authority can open about known probes. Each is one linear equation."""
    answers = [insider.answers(probe) for probe in probes]
    if isinstance(insider.scheme, KnnScheme):
        equations = np.array([extend_probe(probe, threshold) for probe in probes])
        readings = np.array([matching.join([part.words for part in each]) for each in answers])
    else:  # It opens only yes or no.
        equations, slots = probes.astype(np.int64), np.arange(insider.columns.shape[1])
        readings = np.array(
            [np.isin(slots, insider.scheme.join(each)) for each in answers], np.int64
        )
    solved = np.linalg.lstsq(equations, readings)[0][: probes.shape[1]].T
    return f"{len(probes)} searches", solved


def table(breaks: list[Break]) -> Table:
    header = ("method", "attack", "using", "recovered exactly", "admitted", "mean cosine")
    rows = [
        [
            b.method,
            b.attack,
            b.used,
            f"{b.exact} of {b.victims}",
            str(b.admitted),
            f"{b.cosine:z.2f}",
        ]
        for b in breaks
    ]
    return Table("Other people's templates", header, rows)


def _judged(gallery: Gallery, guesses: Array, truth: Array, first: int) -> tuple[int, int, float]:
    exact, admitted, cosines = 0, 0, 0.0
    for slot in range(first, len(truth)):
        if (guess := guesses[slot]).any():
            exact += np.array_equal(np.rint(guess), truth[slot])
            admitted += bool(gallery.verify_vector(str(slot), guess))
            cosines += float(normalised(guess) @ normalised(truth[slot]))
    return exact, admitted, cosines / (len(truth) - first)


def _eliminate(rows: Integers, columns: int, modulus: int) -> tuple[Integers, list[int]]:
    """Gauss-Jordan elimination on the first `columns`, and in which of them the pivots lie."""
    pivots: list[int] = []
    for column in range(columns):
        at = len(pivots)
        usable = (r for r in range(at, len(rows)) if math.gcd(rows[r, column], modulus) == 1)
        if (found := next(usable, None)) is not None:
            rows[[at, found]] = rows[[found, at]]
            pivot = rows[at] * pow(int(rows[at, column]), -1, modulus) % modulus
            rows = (rows - rows[:, [column]] * pivot) % modulus
            rows[at] = pivot
            pivots.append(column)
    return rows, pivots
