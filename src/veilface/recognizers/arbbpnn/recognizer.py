"""The method `arbbpnn`."""

from collections.abc import Sequence
from dataclasses import dataclass

from veilface.core.face import Floats, Pixels
from veilface.core.folders import StrPath
from veilface.core.policy import Policy
from veilface.core.settings import ModelTie
from veilface.recognizers.arbbpnn import extension
from veilface.recognizers.arbbpnn.crops import face_region, ready_crop
from veilface.recognizers.arbbpnn.profiles import Profile, Ranker, profile_named
from veilface.vision.detection import Detector
from veilface.vision.faces import FaceFinder
from veilface.vision.models.catalogue import load_detector
from veilface.vision.reading import Photo

_RECIPE = 1  # Raise this when any stage gives a photo other features.


@dataclass(frozen=True, slots=True)
class Arbbpnn:
    profile: Profile
    finder: FaceFinder | None  # None for ready crops.
    tie: ModelTie
    learns = False

    @property
    def policy(self) -> Policy:
        return self.profile.policy

    @property
    def dimensions(self) -> int:
        return self.profile.dimensions

    def crop(self, photo: Photo, *, central: bool = False) -> Pixels:
        if self.finder is None:
            return ready_crop(photo)
        return face_region(self.finder.find(photo, central=central).crop)

    def describe(self, photo: Photo, *, central: bool = False, enrolling: bool = False) -> Floats:
        return self.profile.features(self.crop(photo, central=central))

    def learn(self, features: Floats, people: Sequence[int]) -> Ranker:
        return self.profile.matcher


def load(models: StrPath | None = None, profile: str | None = None) -> Arbbpnn:
    """The profiles for ready crops need no model file."""
    chosen, fingerprint = profile_named(profile), f"arbbpnn {_RECIPE} {profile or 'default'}"
    if chosen.features is extension.features:
        fingerprint += f" {extension.projections().digest}"
    if not chosen.aligns:
        return Arbbpnn(chosen, None, ModelTie("no detector", "ready crops", fingerprint, None))
    source, network = load_detector(models)
    tie = ModelTie("YuNet, to align", "MIT", fingerprint, str(source) if source else None)
    return Arbbpnn(chosen, FaceFinder(Detector(network)), tie)
