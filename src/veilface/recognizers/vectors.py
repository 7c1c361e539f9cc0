"""Unit vectors: checking the user's own, and making one template of several."""

from collections.abc import Sequence

import numpy as np

from veilface.core.errors import DifferentPeopleError, InvalidInputError
from veilface.core.face import Floats

MAX_PHOTOS = 1000  # In one enrolment.


def checked_rows(vectors: object, count: int, dimensions: int) -> Floats:
    """`count` finite vectors that each have a direction. They are neither copied nor changed."""
    try:
        rows = np.asarray(vectors)
    except (ValueError, TypeError):
        raise InvalidInputError("vectors must be rows of numbers, all of one length") from None
    if rows.dtype.kind not in "fiu":
        raise InvalidInputError(f"vectors must hold real numbers, not {rows.dtype}")
    if rows.size == count == 0:
        return np.empty((0, dimensions))
    if rows.shape != (count, dimensions):
        raise InvalidInputError(
            f"expected {count} vector(s) of {dimensions} values, but got the shape {rows.shape}"
        )
    highest, lowest = rows.max(axis=1), rows.min(axis=1)
    if (bad := np.flatnonzero(~(np.isfinite(highest) & np.isfinite(lowest)))).size:
        raise InvalidInputError(f"vector {bad[0]} holds NaN or infinity")
    if (bad := np.flatnonzero((highest == 0) & (lowest == 0))).size:
        raise InvalidInputError(f"vector {bad[0]} is all zeros, so it has no direction")
    return rows


def normalised(rows: Floats) -> Floats:
    scaled = rows.astype(np.float64)
    scaled /= np.abs(scaled).max(axis=-1, keepdims=True)  # Or squares could overflow or vanish.
    return np.asarray(scaled / np.sqrt(np.vecdot(scaled, scaled))[..., None])


class CosineMatcher:
    def template(self, features: Floats, person: int | None = None) -> Floats:
        return normalised(features.mean(axis=0))

    def scores(self, probes: Floats, templates: Floats) -> Floats:
        return probes @ templates.T


def check_one_person(scores: Floats, labels: Sequence[str], same_person: float) -> None:
    """`scores` compares each of an enrolment's photos with each."""
    largest, *others = sorted(groups(scores, same_person), key=len, reverse=True)
    if others:
        odd = [labels[index] for index in sorted(index for group in others for index in group)]
        listed = ", ".join(odd[:5]) + (f" and {len(odd) - 5} more" if len(odd) > 5 else "")
        raise DifferentPeopleError(
            f"the photos seem to show different people: {listed} unlike {labels[min(largest)]}; "
            "leave out those that do not belong"
        )


def groups(scores: Floats, same_person: float) -> list[list[int]]:
    """Keep joining the two groups of the highest mean score, while that reaches `same_person`.

    Means are used so that one lucky pair of photos cannot link two people.
    """
    members = {index: [index] for index in range(len(scores))}
    means = (scores + scores.T) / 2
    np.fill_diagonal(means, -np.inf)
    while True:
        kept, joined = divmod(int(means.argmax()), len(scores))
        if means[kept, joined] < same_person:
            return list(members.values())
        sizes = [len(members[kept]), len(members[joined])]
        means[kept] = means[:, kept] = np.average(means[[kept, joined]], 0, sizes)
        means[joined] = means[:, joined] = -np.inf
        members[kept] += members.pop(joined)
