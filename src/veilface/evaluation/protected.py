"""A sample through a real gallery, to show that scores in the clear predict its decisions."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from veilface.core.errors import EnrolmentRefusedError
from veilface.core.keys import Key
from veilface.core.policy import Policy, Purpose
from veilface.evaluation.facesets import FaceSet
from veilface.evaluation.features import Described, TooFewError, describe
from veilface.evaluation.results import Agreement
from veilface.evaluation.rounds import Round
from veilface.gallery import Gallery

MEMBERS, STRANGERS, ENROLLED, TRIED = 12, 3, 3, 2
_UNLIMITED = 10**6


def agreement(gallery: Gallery, whole: Described, policy: Policy) -> Agreement:
    """Each probe is identified, and verified as the two people whom it resembles most."""
    gallery.set_policy(replace(policy, free_failures=_UNLIMITED, lock_after=_UNLIMITED))
    key = Key() if gallery.status().method == "cipher-lda" else None
    sample = describe(_sample(whole), gallery.recognizer)
    faces, people, enrolments = sample.faces, sample.by_person(), []
    for own in people[: min(MEMBERS, max(2, len(people) - 1))]:
        chosen = own[: max(1, min(ENROLLED, len(own) - 1))]
        with suppress(EnrolmentRefusedError):
            photos = [faces.photos[photo] for photo in chosen]
            gallery.enroll(faces.names[faces.people[own[0]]], photos, twin=True, key=key)
            enrolments.append(chosen)
    if lacking := gallery.status().lacking:
        raise TooFewError(lacking)
    enrolled = {photo for chosen in enrolments for photo in chosen}
    probes = [photo for own in people for photo in own[-TRIED:] if photo not in enrolled]
    if not probes:
        raise TooFewError("no usable photo is left to try")

    clear = Round(sample, enrolments, np.array(probes))
    names = [faces.names[owner] for owner in clear.owners]
    one, many = policy.verify, policy.threshold(Purpose.IDENTIFY, len(names))
    outcomes = []  # Whom the gallery accepted, whom the scores would, and by what margin.
    for block in clear.blocks():
        for probe, scores in zip(*block, strict=True):
            photo, hits = faces.photos[probe], np.flatnonzero(scores >= many)
            expected = names[hits[0]] if len(hits) == 1 else None
            person = gallery.identify(photo, key=key).person
            outcomes.append((person, expected, min(abs(scores - many))))
            for at in np.argsort(scores)[-2:]:
                expected = names[at] if scores[at] >= one else None
                person = gallery.verify(names[at], photo, key=key).person
                outcomes.append((person, expected, abs(scores[at] - one)))
    gaps = [float(gap) for person, expected, gap in outcomes if person != expected]
    accepted = sum(person is not None for person, _, _ in outcomes)
    return Agreement(len(outcomes), accepted, len(outcomes) - len(gaps), max(gaps, default=None))


def _sample(whole: Described) -> FaceSet:
    """Those with the most photos. A gallery picks the face itself, so `central` is dropped."""
    faces, people = whole.faces, sorted(whole.by_person(), key=len, reverse=True)
    return FaceSet.of(
        {
            f"person {number}": [faces.photos[photo] for photo in own[: ENROLLED + TRIED]]
            for number, own in enumerate(people[: MEMBERS + STRANGERS])
        }
    )
