"""A method is a recognizer with a vault."""

from collections.abc import Collection
from dataclasses import dataclass

from veilface.core.errors import InvalidInputError


@dataclass(frozen=True, slots=True)
class Method:
    on_nodes: bool  # Otherwise in one sealed store, matched in the clear.
    summary: str  # How it keeps templates, and how it is weaker than the default.
    profiles: tuple[str, ...] = ()  # Besides the default one.
    min_people: int = 0  # With at least `min_photos` each, before it can decide anything.
    min_photos: int = 1
    max_photos: int | None = None  # In the whole gallery.

    def lacking(self, photos_per_person: Collection[int]) -> str | None:
        ready = sum(photos >= self.min_photos for photos in photos_per_person)
        if ready >= self.min_people:
            return None
        return (
            f"it cannot decide until {self.min_people} people are enrolled with at least "
            f"{self.min_photos} photos each, and has {ready}; enrol {self.min_people - ready} more"
        )


METHODS = {
    "shared": Method(True, "secret shares on {nodes}"),
    "secure-knn": Method(
        True,
        "weaker than the default: any one of {nodes}, can decrypt every template, and the "
        "authority sees every score",
    ),
    "cipher-lda": Method(
        False,
        "weaker than the default: it accepts 1 impostor in 1,000, often refuses the right person, "
        "and keeps each face, scrambled and sealed at rest, to retrain from",
        profiles=("paper",),
        min_people=10,
        min_photos=2,
        max_photos=2000,
    ),
    "arbbpnn": Method(
        False,
        "weaker than the default: it errs far more often, above all in new light, and its "
        "templates are sealed at rest but matched in the clear",
        profiles=("crops", "paper", "paper-crops"),
    ),
}


def method_named(name: str, profile: str | None = None) -> Method:
    if name not in METHODS:
        raise InvalidInputError(f"there is no method {name!r}; choose from: {', '.join(METHODS)}")
    method = METHODS[name]
    if profile is not None and profile not in method.profiles:
        others = f"; besides the default it has: {', '.join(method.profiles)}"
        raise InvalidInputError(
            f"{name} has no profile {profile!r}{others if method.profiles else ''}"
        )
    return method
