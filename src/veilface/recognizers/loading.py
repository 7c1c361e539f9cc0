"""Loading a recognizer. The picture libraries are imported only here, and only when called."""

import os
import secrets
from dataclasses import replace

from veilface.core.errors import InvalidInputError, ModelError
from veilface.core.folders import StrPath
from veilface.core.methods import method_named
from veilface.core.policy import Policy
from veilface.core.settings import Settings
from veilface.recognizers.interface import Recognizer


def load_recognizer(
    method: str = "shared", models: StrPath | None = None, profile: str | None = None, seed: int = 0
) -> Recognizer:
    """`seed` fixes whatever is random in the recognizer's learning."""
    method_named(method, profile)
    if method == "cipher-lda":
        from veilface.recognizers.cipher_lda import recognizer as cipher_lda

        return cipher_lda.load(models, profile, seed)
    if method == "arbbpnn":
        from veilface.recognizers.arbbpnn import recognizer as arbbpnn

        return arbbpnn.load(models, profile)
    from veilface.recognizers.cnn import CnnRecognizer
    from veilface.vision.models.catalogue import load_models

    return CnnRecognizer(load_models(models))


def recognizer_for(settings: Settings, models: StrPath | None) -> Recognizer:
    """The gallery's own model: from `models`, or else from where the gallery last knew it."""
    tie = settings.model
    if tie is None:
        raise InvalidInputError("this gallery was made for vectors, and has no model for photos")

    def load(source: StrPath | None) -> Recognizer:
        return load_recognizer(settings.method, source, settings.profile, settings.seed)

    try:
        recognizer = load(models or tie.source)
    except ModelError:
        if models or not tie.source or not os.environ.get("VEILFACE_MODELS"):
            raise
        recognizer = load(None)  # They have moved, and the environment says where to.
    if recognizer.tie.fingerprint != tie.fingerprint:
        raise ModelError(
            f"this gallery's templates were made by {tie.name}, and the model in "
            f"{recognizer.tie.source or 'the hub'} differs; point --models at the original"
        )
    return recognizer


def new_settings(
    method: str,
    profile: str | None,
    models: StrPath | None,
    dimensions: int | None,
    threshold: float | None,
) -> tuple[Settings, Recognizer | None]:
    """A new gallery's settings, and its recognizer unless it is for vectors."""
    recognizer, seed = None, secrets.randbits(32)
    if dimensions is None:
        recognizer = load_recognizer(method, models, profile, seed)
        policy, tie, dimensions = recognizer.policy, recognizer.tie, recognizer.dimensions
        if threshold is not None:
            policy = replace(policy, verify=threshold, identify=threshold)
    elif threshold is None or models is not None or not method_named(method).on_nodes:
        raise InvalidInputError("dimensions go with a threshold, and no other method or models")
    else:
        policy, tie = Policy(threshold, threshold, threshold), None
    return Settings(method, dimensions, policy, tie, profile, seed), recognizer
