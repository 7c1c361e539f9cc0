"""A trained network as a models folder, with thresholds from people whom it never saw."""

import hashlib
import io
import math
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.stats import chi2, norm
from torch import nn

from veilface.bulk.parallel import Progress
from veilface.core.errors import InvalidInputError
from veilface.core.policy import HIGHEST_THRESHOLD, Policy
from veilface.evaluation.calibration import STRICTER, Calibration, propose, rounded_up
from veilface.evaluation.facesets import FaceSet
from veilface.evaluation.features import Described, describe
from veilface.evaluation.rounds import rounds
from veilface.evaluation.verification import compare
from veilface.experiments.edge_paper.training.networks import FEATURES, FromCrop
from veilface.recognizers.cnn import CnnRecognizer
from veilface.storage.files import write_whole
from veilface.vision.geometry import TEMPLATE_SIDE
from veilface.vision.models.catalogue import Models
from veilface.vision.models.manifest import MANIFEST_FILE, Manifest
from veilface.vision.models.runtime import Network

MODEL_FILE = "model.onnx"
_ALIKE_AT_A_SITE = 30  # People who share a camera and an origin match up to this much more often.
_MIXED_ENROLMENTS = 0.01  # The share of pairs of two people that may pass as one enrolment.


def export(
    network: nn.Module,
    name: str,
    folder: Path,
    held_out: FaceSet,
    detector: Network,
    rate: float,
    progress: Progress,
) -> Calibration:
    """The manifest is written last, so that a folder never offers an uncalibrated model."""
    graph, recognizer = exported(network, name, detector)
    described = describe(held_out, recognizer, progress)
    try:
        calibration = propose(described, cautious_policy(described, rate), rate, lower=False)
    except InvalidInputError as error:
        raise InvalidInputError(
            f"no model was exported, since {error}. If they are two people, train longer or on more"
        ) from None
    policy = calibration.after
    manifest = replace(
        recognizer.manifest,
        verify=policy.verify,
        identify=policy.identify,
        same_person=policy.same_person,
    )
    write_whole(folder / MODEL_FILE, graph)
    write_whole(folder / MANIFEST_FILE, manifest.as_toml().encode())
    return calibration


def exported(network: nn.Module, name: str, detector: Network) -> tuple[bytes, CnnRecognizer]:
    """The ONNX graph, and a recognizer that runs it as a gallery will, not yet calibrated."""
    graph = _to_onnx(network)
    manifest = Manifest(
        name=name,
        licence="that of its training photos",
        file=MODEL_FILE,
        sha256=hashlib.sha256(graph).hexdigest(),
        dimensions=FEATURES,
        size=TEMPLATE_SIDE,
        channels="RGB",
        mean=0,
        std=1,
        verify=HIGHEST_THRESHOLD,
        identify=HIGHEST_THRESHOLD,
        same_person=HIGHEST_THRESHOLD,
    )
    return graph, CnnRecognizer(Models(None, manifest, detector, Network(graph, MODEL_FILE)))


def _to_onnx(network: nn.Module) -> bytes:
    graph, crop = io.BytesIO(), torch.zeros(1, 3, TEMPLATE_SIDE, TEMPLATE_SIDE)
    with warnings.catch_warnings(action="ignore"):
        # The newer exporter needs another package, and writes local paths into the file.
        torch.onnx.export(FromCrop(network).eval(), (crop,), graph, dynamo=False)  # type: ignore[arg-type]
    return graph.getvalue()


def cautious_policy(described: Described, rate: float) -> Policy:
    """A few people never show the rare high scores, so these are read off a fitted curve.

    Strangers' cosines are close to normal after Fisher's transform. Their spread is taken at
    the upper end of what this many pairs of people allow.
    """
    _, impostors, couples = compare(rounds(described, 1, strangers=True))
    values = np.arctanh(impostors.scores.clip(-0.9999, 0.9999))
    mean = np.average(values, weights=impostors.weights)
    spread = math.sqrt(np.average((values - mean) ** 2, weights=impostors.weights))
    widest = spread * math.sqrt(couples / chi2.ppf(0.05, couples))

    def threshold(share: float, deviation: float) -> float:
        cosine = rounded_up(math.tanh(mean + norm.isf(share) * deviation))
        return min(max(cosine, 0.01), HIGHEST_THRESHOLD)

    share = rate / _ALIKE_AT_A_SITE
    return Policy(
        threshold(share, widest),
        threshold(share / STRICTER, widest),
        threshold(_MIXED_ENROLMENTS, spread),
    )
