"""`veilface.toml`: how to run an ONNX embedder. The fields are listed in docs/models.md."""

import hashlib
import json
import re
import tomllib
from collections.abc import Callable
from dataclasses import MISSING, asdict, dataclass, fields
from typing import Any

from veilface.core.errors import ModelError
from veilface.core.policy import HIGHEST_THRESHOLD, Policy
from veilface.core.settings import MAX_DIMENSIONS

MANIFEST_FILE = "veilface.toml"
_MAX_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class Manifest:
    name: str
    licence: str
    file: str
    sha256: str
    dimensions: int
    size: int
    channels: str
    mean: float
    std: float
    verify: float
    identify: float
    same_person: float
    layout: str = "NCHW"

    @property
    def policy(self) -> Policy:
        return Policy(self.verify, self.identify, self.same_person)

    @property
    def fingerprint(self) -> str:
        """Covers everything that decides which vector a face gets."""
        parts = (
            self.sha256,
            self.size,
            self.channels,
            self.layout,
            self.mean + 0.0,
            self.std + 0.0,
        )
        return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()

    def as_toml(self) -> str:
        """TOML writes these strings and numbers as JSON does."""
        values = asdict(self).items()
        return "".join(f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in values)


_Rule = tuple[Callable[[Any], object], str]


def _text(pattern: str, meaning: str) -> _Rule:
    return lambda value: isinstance(value, str) and re.fullmatch(pattern, value), meaning


def _number(low: float, high: float, *kinds: type) -> _Rule:
    meaning = f"a {'number' if float in kinds else 'whole number'} from {low} to {high}"
    return lambda value: type(value) in kinds and low <= value <= high, meaning


_THRESHOLD = _number(0.01, HIGHEST_THRESHOLD, float)
_LINE = _text(r"[^\x00-\x1f]{1,200}", "a short line of text")
_RULES = {
    "name": _LINE,
    "licence": _LINE,
    "file": _text(r"\w[\w .+()-]*", "the name of a file beside the manifest"),
    "sha256": _text(r"[0-9a-fA-F]{64}", "64 hexadecimal digits"),
    "dimensions": _number(1, MAX_DIMENSIONS, int),
    "size": _number(16, 1024, int),
    "channels": _text("RGB|BGR", '"RGB" or "BGR"'),
    "mean": _number(0, 255, int, float),
    "std": _number(0.001, 255, int, float),
    "verify": _THRESHOLD,
    "identify": _THRESHOLD,
    "same_person": _THRESHOLD,
    "layout": _text("NCHW|NHWC", '"NCHW" or "NHWC"'),
}


def parse_manifest(data: bytes, where: str) -> Manifest:
    problem = f"{MANIFEST_FILE} in {where}"
    if len(data) > _MAX_BYTES:
        raise ModelError(f"{problem} is over {_MAX_BYTES} bytes")
    try:
        values = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{problem} is not TOML in UTF-8: {error}") from None
    for key, value in values.items():
        if key not in _RULES:
            raise ModelError(f"{problem} has the unknown field {key!r}")
        holds, meaning = _RULES[key]
        if not holds(value):
            raise ModelError(f"{problem}: {key} must be {meaning}")
    if missing := [
        f.name for f in fields(Manifest) if f.default is MISSING and f.name not in values
    ]:
        raise ModelError(f"{problem} lacks: {', '.join(missing)}")
    values["sha256"] = values["sha256"].lower()
    return Manifest(**values)
