"""The key that a user holds: for the image cipher, or as a personal key."""

import base64
import hashlib
import os
import re
import tomllib
from dataclasses import dataclass, field, fields
from typing import Self

from veilface.core.errors import InvalidInputError

SECRET_BYTES = 32
MAX_RADIUS = 7
MAX_STEPS = 1000
NEIGHBOURHOODS = ("moore", "von-neumann")
BOUNDARIES = ("periodic", "closed")
_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Rule:
    """An outer-totalistic rule: the counts of live neighbours that give birth, or let survive."""

    born: frozenset[int]
    survive: frozenset[int]

    @classmethod
    def parse(cls, text: str) -> Self:
        """`B3/S23` has a digit for each count. With a comma or a dash, `B34-45/S9,12`, numbers."""
        counts = (
            r"((?:\d{1,3}(?:-\d{1,3})?,)*\d{1,3}(?:-\d{1,3})?,?)?"
            if _has_numbers(text)
            else r"(\d*)"
        )
        found = len(text) <= 2000 and re.fullmatch(f"B{counts}/S{counts}", text, re.I | re.ASCII)
        if not found:
            raise InvalidInputError("a rule is written like B3/S23, or like B34-45/S9,12,33-57")
        born, survive = (
            _spans(part) if _has_numbers(text) else frozenset(map(int, part))
            for part in found.groups("")
        )
        return cls(born, survive)

    def __str__(self) -> str:
        large = max(self.born | self.survive, default=0) > 9
        born, survive = (
            "".join(f"{count}{',' * large}" for count in sorted(counts))
            for counts in (self.born, self.survive)
        )
        return f"B{born}/S{survive}"


def _has_numbers(text: str) -> bool:
    return "," in text or "-" in text


def _spans(text: str) -> frozenset[int]:
    ends = [[int(end) for end in span.split("-")] for span in text.split(",") if span]
    return frozenset(count for span in ends for count in range(min(span), max(span) + 1))


@dataclass(frozen=True, slots=True)
class Key:
    """`Key()` is a new one. The secret expands to the cipher's first lattice, at any size."""

    secret: bytes = field(default_factory=lambda: os.urandom(SECRET_BYTES), repr=False)
    rule: str = "B3/S23"
    neighbourhood: str = "moore"
    radius: int = 1
    boundary: str = "periodic"
    n: int = 9
    k: int = 15

    def __post_init__(self) -> None:
        for part in fields(self):
            if type(getattr(self, part.name)) is not part.type:
                raise InvalidInputError(f"a key's {part.name} has the wrong type")
        rule = Rule.parse(self.rule)
        object.__setattr__(self, "rule", str(rule))
        if len(self.secret) != SECRET_BYTES:
            problem = f"secret has {SECRET_BYTES} bytes"
        elif self.neighbourhood not in NEIGHBOURHOODS:
            problem = f"neighbourhood is {' or '.join(NEIGHBOURHOODS)}"
        elif self.boundary not in BOUNDARIES:
            problem = f"boundary is {' or '.join(BOUNDARIES)}"
        elif not 1 <= self.radius <= MAX_RADIUS:
            problem = f"radius is from 1 to {MAX_RADIUS}"
        elif not 0 < self.n < self.k <= MAX_STEPS:
            problem = f"steps satisfy 0 < n < k <= {MAX_STEPS}"
        elif max(rule.born | rule.survive, default=0) > self.neighbours:
            problem = f"rule cannot count more than its {self.neighbours} neighbours"
        else:
            return
        raise InvalidInputError(f"a key's {problem}")

    @property
    def neighbours(self) -> int:
        return (4 if self.neighbourhood == "moore" else 2) * self.radius * (self.radius + 1)

    @property
    def automaton(self) -> str:
        return f"{self.rule} {self.neighbourhood} {self.radius} {self.boundary}"

    def expand(self, use: bytes, length: int) -> bytes:
        """Bytes for one use, which depend on every part of the key."""
        parts = f"{self.automaton} {self.n} {self.k}".encode()
        return hashlib.shake_256(b"\0".join([use, self.secret, parts])).digest(length)

    def encode(self) -> str:
        """The key file's text, and the QR code's."""
        values = {part.name: getattr(self, part.name) for part in fields(self)}
        values["secret"] = base64.b64encode(self.secret).decode()
        lines = (f"{name} = {value!r}\n" for name, value in values.items())
        return f"veilface-key = {_FORMAT}\n" + "".join(lines)

    @classmethod
    def decode(cls, text: str) -> Self:
        """No error repeats any of `text`."""
        try:
            values = tomllib.loads(text)
            if values.pop("veilface-key") != _FORMAT or {*values} != {f.name for f in fields(cls)}:
                raise KeyError
            values["secret"] = base64.b64decode(values["secret"], validate=True)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InvalidInputError("this is not a whole key from `veilface keygen`") from None
        return cls(**values)
