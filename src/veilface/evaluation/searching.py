"""One against many, where strangers come too: what `identify` does."""

from collections.abc import Iterable, Iterator

import numpy as np

from veilface.core.face import Floats
from veilface.core.policy import Policy, Purpose
from veilface.evaluation.curves import Tally
from veilface.evaluation.features import Described, TooFewError
from veilface.evaluation.intervals import resample
from veilface.evaluation.results import Search
from veilface.evaluation.rounds import FOLDS, Round, fold_round, runs
from veilface.evaluation.trials import REFUSED, Collector
from veilface.evaluation.verification import points

GALLERY_SIZES = (10, 30, 100, 500, 1000, 3000, 10_000)
DRAWS = 20  # Galleries of each size, as far as ENROLMENTS allows.
ENROLMENTS = (1000, 10_000)  # The fewest and the most in all galleries of one size.


def gallery_sizes(described: Described, size: int | None) -> list[int]:
    """A quarter of the people, at least, stay strangers."""
    people = described.by_person()
    most = min(len(people) * 3 // 4, sum(len(own) >= (size or 2) for own in people))
    return [count for count in GALLERY_SIZES if count <= most] or [most] * (most > 1)


def galleries(described: Described, count: int, size: int | None) -> Iterator[Round]:
    """Galleries of `count` people with one template each. People take turns, in random order."""
    random = np.random.default_rng(count)
    people = [own for own in described.by_person() if len(own) >= (size or 2)]
    queue = random.permutation(len(people))
    enrolments = int(np.clip(max(DRAWS * count, len(people)), *ENROLMENTS))
    for draw in range(enrolments // count if size else FOLDS):
        members = [people[at] for at in np.sort(np.roll(queue, -draw * count)[:count])]
        if size is None:
            yield fold_round(described, members, draw, strangers=True)
        else:
            choices = [runs(own, size) for own in members]
            yield Round(described, [some[random.integers(len(some))] for some in choices])


def search(
    described: Described, rounds: Iterable[Round], policy: Policy, count: int, size: int | None
) -> Search:
    """Any match of a stranger is a false alarm, even one that would be refused as ambiguous."""
    people, threshold = described.faces.people, policy.threshold(Purpose.IDENTIFY, count)
    named, decided, strange = (Collector(genuine=genuine) for genuine in (True, True, False))
    for gallery in rounds:
        for probes, scores in gallery.blocks():
            mine = people[probes, None] == gallery.owners
            own, rivals = np.where(mine, scores, REFUSED).max(1), np.where(mine, REFUSED, scores)
            rival, nearest = rivals.max(axis=1), gallery.sources[rivals.argmax(axis=1)]
            member, stranger = mine.any(1) & ~np.isnan(own), ~mine.any(1) & (rival > REFUSED)
            for collector, clear in ((named, own > rival), (decided, rival < threshold)):
                collector.add(np.where(clear, own, REFUSED)[member], probes[member], probes[member])
            strange.add(rival[stranger], probes[stranger], nearest[stranger])

    members, strangers = decided.trials(), strange.trials()
    if not (members.total and strangers.total):
        raise TooFewError("it takes a stranger, and a photo of a member beyond those enrolled")
    tally, open_tally = Tally(members, strangers, people), Tally(named.trials(), strangers, people)

    def figures(copies: Floats) -> tuple[float, float]:
        return tally.curve(copies).at(threshold)

    false_alarm, miss = resample(figures, tally.people)
    return Search(
        gallery_size=count,
        enrolment_photos=size,
        member_trials=members.total,
        stranger_trials=strangers.total,
        threshold=threshold,
        false_alarm=false_alarm.as_error_among(len(np.unique(people[strangers.probes]))),
        miss=miss.as_error_among(len(np.unique(people[members.probes]))),
        curve=points(open_tally.curve(np.ones(open_tally.people)), strangers.total),
    )
