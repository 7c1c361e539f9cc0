"""One spelling for each name of a person or resource."""

import re
import unicodedata
from collections.abc import Iterable

from veilface.core.errors import InvalidInputError

MAX_LENGTH = 200
# Control characters, line separators, and the surrogates that undecodable bytes turn into.
_NOT_TEXT = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def clean_name(text: object, what: str = "name") -> str:
    """Return `text` in NFC form, without surrounding spaces."""
    if not isinstance(text, str):
        raise InvalidInputError(f"a {what} must be text, not {type(text).__name__}")
    name = text.strip().replace("\u00a0", " ").replace("\u202f", " ")  # No-break spaces.
    # Composition shortens text at most fourfold, and is slow on long runs of accents.
    if len(name) > 4 * MAX_LENGTH or len(name := unicodedata.normalize("NFC", name)) > MAX_LENGTH:
        raise InvalidInputError(f"a {what} may have at most {MAX_LENGTH} characters")
    if not name:
        raise InvalidInputError(f"a {what} cannot be empty")
    if _NOT_TEXT.search(name):
        raise InvalidInputError(f"the {what} {name!r} holds a control character or is not Unicode")
    return str(name)


def clean_optional(text: object, what: str = "name") -> str | None:
    return None if text is None else clean_name(text, what)


def clean_resources(resources: str | Iterable[str] | None) -> tuple[str, ...]:
    """Take one resource or several; return them cleaned, sorted and distinct."""
    several = [resources] if isinstance(resources, str) else resources or ()
    return tuple(sorted({clean_name(resource, "resource") for resource in several}))
