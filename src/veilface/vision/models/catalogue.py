"""The default models, and loading a detector and an embedder from a source."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from veilface.core.errors import StorageError
from veilface.core.folders import StrPath, cache_folder
from veilface.storage.files import write_whole
from veilface.vision.models.manifest import MANIFEST_FILE, Manifest, parse_manifest
from veilface.vision.models.runtime import Network, gpu_providers
from veilface.vision.models.sources import Folder, Hub, Source, parse_source

YUNET_HUB = Hub("opencv/face_detection_yunet")
YUNET_FILE = "face_detection_yunet_2023mar_int8bq.onnx"
YUNET_SHA256 = "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10"

SFACE_HUB = Hub("opencv/face_recognition_sface")
SFACE = Manifest(
    name="SFace",
    licence="Apache-2.0",
    file="face_recognition_sface_2021dec_int8bq.onnx",
    sha256="fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
    dimensions=128,
    size=112,
    channels="RGB",
    mean=0,
    std=1,
    verify=0.48,  # docs/error-rates.md shows where these two come from.
    identify=0.536,
    same_person=0.34,
)
_RECIPE = 1  # Raise this when yunet.py or sface.py builds anything else.


@dataclass(frozen=True, slots=True)
class Models:
    source: Source | None  # None for the default download.
    manifest: Manifest
    detector: Network
    embedder: Network


def load_models(given: StrPath | None = None, *, detector: Network | None = None) -> Models:
    """Load from `given`, or else from VEILFACE_MODELS, or else from the hub."""
    source = _source(given)
    if source and _has_manifest(source):
        manifest = parse_manifest(source.read(MANIFEST_FILE), str(source))
        embedder = Network(source.read(manifest.file, manifest.sha256), manifest.file, gpu=True)
    else:
        manifest, embedder = (
            SFACE,
            _load_sface((source or SFACE_HUB).read(SFACE.file, SFACE.sha256)),
        )
    return Models(source, manifest, detector or load_detector(given)[1], embedder)


def load_detector(given: StrPath | None = None) -> tuple[Source | None, Network]:
    """The source that was chosen, and the detector."""
    source = holder = _source(given)
    if source and _has_manifest(source):  # Another embedder need not bring the detector along.
        folders = [place for place in (source, _source(None)) if isinstance(place, Folder)]
        holder = next((place for place in folders if (place.path / YUNET_FILE).exists()), None)
    graph = _prepared((holder or YUNET_HUB).read(YUNET_FILE, YUNET_SHA256), YUNET_FILE, _yunet)
    return source, Network(graph, YUNET_FILE)


def _source(given: StrPath | None) -> Source | None:
    chosen = given or os.environ.get("VEILFACE_MODELS")
    return parse_source(chosen) if chosen else None


def _has_manifest(source: Source) -> bool:
    return isinstance(source, Hub) or (source.path / MANIFEST_FILE).exists()


def _load_sface(data: bytes) -> Network:
    """A GPU takes it in floats. Our 8-bit graph is made of operators that only processors have."""
    if gpu_providers():
        network = Network(_prepared(data, f"{SFACE.file}.plain", _plain), SFACE.file, gpu=True)
        if network.on_gpu:
            return network
    return Network(_prepared(data, SFACE.file, _sface), SFACE.file)


def _plain(data: bytes) -> bytes:
    from veilface.vision.models.graphs import plain_graph

    return plain_graph(data)


def _yunet(data: bytes) -> bytes:
    from veilface.vision.models.yunet import tuned_yunet

    return tuned_yunet(data)


def _sface(data: bytes) -> bytes:
    from veilface.vision.models.sface import tuned_sface

    return tuned_sface(data)


def _prepared(data: bytes, name: str, prepare: Callable[[bytes], bytes]) -> bytes:
    """Preparing takes a second, so the result is cached, behind its own SHA-256."""
    path = cache_folder() / "prepared" / f"{name}.{_RECIPE}"
    with suppress(OSError), path.open("rb") as file:
        digest, graph = file.read(32), file.read()
        if digest == hashlib.sha256(graph).digest():
            return graph
    graph = prepare(data)
    with suppress(StorageError):  # Without a cache, starting is only slower.
        write_whole(path, hashlib.sha256(graph).digest() + graph)
    return graph
