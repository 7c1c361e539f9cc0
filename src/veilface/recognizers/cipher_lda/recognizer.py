"""The method `cipher-lda`: an aligned face is enciphered, and LDA learns on the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from veilface.core.face import Floats, Pixels
from veilface.core.folders import StrPath
from veilface.core.keys import Key
from veilface.core.policy import Policy
from veilface.core.settings import ModelTie
from veilface.recognizers.cipher_lda.cipher import Cipher, Image
from veilface.recognizers.cipher_lda.matcher import LdaMatcher
from veilface.vision.detection import Detector
from veilface.vision.faces import FaceFinder
from veilface.vision.models.catalogue import load_detector
from veilface.vision.reading import Photo

# For 1 false match in 1,000, and 1 stranger in 100, on the worst set (docs/cipher-lda.md).
_POLICIES = {"hardened": Policy(0.71, 0.75, 0.3), "paper": Policy(0.74, 0.80, 0.3)}


@dataclass(frozen=True, slots=True)
class CipherLda:
    finder: FaceFinder
    cipher: Cipher
    tie: ModelTie
    seed: int
    dimensions = 112 * 92
    learns = True

    @property
    def policy(self) -> Policy:
        return _POLICIES[self.cipher.profile]

    def under(self, key: Key) -> Self:
        return (
            self
            if key == self.cipher.key
            else replace(self, cipher=Cipher(key, self.cipher.profile))
        )

    def describe(self, photo: Photo, *, central: bool = False, enrolling: bool = False) -> Floats:
        crop: Pixels = self.finder.find(photo, central=central).crop
        grey = np.asarray(cv2.cvtColor(crop[:, 10:102], cv2.COLOR_RGB2GRAY), np.uint8)
        image = grey if self.cipher.profile == "paper" else evenly_lit(grey)
        return self.cipher.encrypt(image).ravel().astype(np.float32)

    def learn(self, features: Floats, people: Sequence[int]) -> LdaMatcher:
        return LdaMatcher(features, people, paper=self.cipher.profile == "paper", seed=self.seed)


def evenly_lit(grey: Image) -> Image:
    """Keep the middle frequencies of the logarithm, at equal contrast everywhere."""

    def blurred(image: Floats, sigma: float) -> Floats:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)

    logarithm = np.log(grey.astype(np.float32) + 8)
    band = blurred(logarithm, 1.5) - blurred(logarithm, 4)
    levelled = np.tanh(band / (np.sqrt(blurred(band * band, 8)) + 0.01))
    return np.asarray(128 + 127 * levelled).astype(np.uint8)


def load(models: StrPath | None, profile: str | None, seed: int) -> CipherLda:
    """It starts under a key of its own. LDA scores alike under every key."""
    source, network = load_detector(models)
    cipher = Cipher(Key(), profile or "hardened")
    fingerprint = f"cipher-lda 1 {cipher.profile}"
    tie = ModelTie("YuNet, to align", "MIT", fingerprint, str(source) if source else None)
    return CipherLda(FaceFinder(Detector(network)), cipher, tie, seed)
