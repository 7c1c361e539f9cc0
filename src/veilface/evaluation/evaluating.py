"""From a face set and a method to every figure."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from veilface.bulk.dask import dask_pool
from veilface.bulk.parallel import Progress
from veilface.core.errors import InvalidInputError
from veilface.core.face import Floats
from veilface.core.folders import StrPath
from veilface.core.names import clean_name
from veilface.core.policy import Policy
from veilface.edge.portable import portable_edge
from veilface.evaluation.facesets import FaceSet
from veilface.evaluation.features import Described, TooFewError, describe
from veilface.evaluation.groups import read_groups
from veilface.evaluation.protected import agreement
from veilface.evaluation.ranking import ranking
from veilface.evaluation.results import Evaluation, Figures
from veilface.evaluation.rounds import enrolment_sizes, rounds
from veilface.evaluation.searching import galleries, gallery_sizes, search
from veilface.evaluation.verification import compare, listed_pairs, score_pairs, verification
from veilface.evaluation.wording import enrolment
from veilface.gallery import throwaway
from veilface.recognizers.interface import Recognizer


def evaluate(
    source: StrPath | FaceSet,
    *,
    pairs: StrPath | None = None,
    groups: StrPath | None = None,
    method: str | Recognizer = "shared",
    label: str | None = None,
    policy: Policy | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Evaluation:
    """Measure a method, given by name or as a ready recognizer, at its own or at `policy`.

    A method given by name is also tried in a temporary gallery. `options`, such as `models`,
    are those of `Gallery.create`. With a Dask `scheduler`, its workers read the photos.
    """
    if (isinstance(source, FaceSet) and pairs) or (
        (options or scheduler) and not isinstance(method, str)
    ):
        raise InvalidInputError("pairs go with a folder, and options with a method's name")
    faces = source if isinstance(source, FaceSet) else FaceSet.read(source, pairs)
    members = read_groups(Path(groups), faces.names) if groups else {}
    with ExitStack() as stack:
        gallery = protected = remote = None
        if isinstance(method, str):
            gallery = stack.enter_context(throwaway(method=method, **options))
            recognizer, label = gallery.recognizer, label or method
            if pool := stack.enter_context(dask_pool(scheduler)):
                remote = pool, portable_edge(gallery.settings, recognizer)
        else:
            recognizer, label = method, label or method.tie.name
        label, policy = clean_name(label, "label"), policy or recognizer.policy
        described = describe(faces, recognizer, progress, remote)
        scores = score_pairs(described, faces.pairs) if faces.pairs else None
        overall = measure(described, policy, scores)
        if overall.main is None:
            raise TooFewError(f"cannot measure {overall.not_measured[0]}")
        if gallery:
            with _if_enough(overall, "the protected path"):
                protected = agreement(gallery, described, policy)
    grouped = {name: measure(described.only(own), policy, scores) for name, own in members.items()}
    model, skipped = recognizer.tie.name, list(faces.skipped)
    return Evaluation(label, model, policy, overall, grouped, protected, skipped)


def measure(described: Described, policy: Policy, pair_scores: Floats | None = None) -> Figures:
    """Whatever the photos suffice for. The rest is named in `not_measured`."""
    faces, photos, sizes = described.faces, described.photos, enrolment_sizes(described)
    unusable = [described.problems[photo] for photo in photos[~described.usable[photos]]]
    figures = Figures(len(np.unique(faces.people[photos])), len(photos), unusable)
    if faces.pairs and pair_scores is not None:
        with _if_enough(figures, "the listed pairs"):
            figures.pairs = listed_pairs(described, faces.pairs, pair_scores, policy.verify)
    for size in sizes:
        with _if_enough(figures, f"verify, enrolled from {enrolment(size)}"):
            compared = compare(rounds(described, size, strangers=True))
            figures.verification.append(verification(compared, faces, policy.verify, size))
        for count in gallery_sizes(described, size):
            with _if_enough(figures, f"identify among {count:,}, enrolled from {enrolment(size)}"):
                drawn = galleries(described, count, size)
                figures.searches.append(search(described, drawn, policy, count, size))
    with _if_enough(figures, "ranking"):
        figures.ranking = ranking(described, rounds(described, sizes[0], strangers=False))
    return figures


@contextmanager
def _if_enough(figures: Figures, what: str) -> Iterator[None]:
    try:
        yield
    except TooFewError as error:
        figures.not_measured.append(f"{what}: {error}")
