"""secure-knn against its plaintext twin, on listed pairs of real faces."""

from contextlib import closing
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from veilface.bulk.parallel import Progress
from veilface.core.face import Floats
from veilface.experiments.edge_paper.insiders import Insider, filled
from veilface.recognizers.vectors import normalised
from veilface.vaults.secure_knn.cipher import MatrixKey, make_key
from veilface.vaults.secure_knn.field import Residues
from veilface.vaults.secure_knn.matching import deal, join, partial_scores
from veilface.vaults.secure_knn.vectors import hits, plain_scores, quantise

T, N = 3, 5
CHOICES = list(combinations(range(1, N + 1), T))


@dataclass(frozen=True, slots=True)
class Twinned:
    pairs: int
    accepted: int  # By the gallery.
    same_decision: int  # As the twin's.
    same_score: int  # As the twin's, with every choice of nodes.
    same_as_cosine: int  # Decisions that unrounded vectors give too.


def check_twin(templates: Floats, probes: Floats, threshold: float, progress: Progress) -> Twinned:
    """A gallery decides each pair. Its stored columns are then scored by every T of N nodes."""
    dimensions, outcomes = templates.shape[1], []
    options = {"method": "secure-knn", "dimensions": dimensions, "threshold": threshold}
    with filled(templates, **options) as gallery, closing(Insider(gallery)) as insider:
        key = make_key(insider.keeper.seed(), dimensions)
        for slot, pair in enumerate(zip(templates, probes, strict=True)):
            template, probe = quantise(normalised(np.array(pair)))
            expected = plain_scores(template[None], probe, threshold)
            column = insider.columns[:, [slot]]
            scores = [_score(key, column, deal(probe, threshold, nodes)) for nodes in CHOICES]
            accepted = bool(gallery.verify_vector(str(slot), pair[1]))
            as_twin = accepted == bool(hits(expected).size)
            as_cosine = accepted == (pair[0] @ pair[1] >= threshold)
            outcomes.append((accepted, as_twin, set(scores) == {expected.item()}, as_cosine))
            progress(slot + 1, len(templates))
    return Twinned(len(outcomes), *np.sum(outcomes, axis=0).tolist())


def _score(key: MatrixKey, column: Residues, dealt: dict[int, Residues]) -> int:
    answers = [partial_scores(key, column, own, list(dealt), node) for node, own in dealt.items()]
    return int(join(answers)[0])
