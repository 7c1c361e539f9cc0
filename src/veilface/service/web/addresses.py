"""Which addresses may carry faces, keys and grants."""

from contextlib import suppress
from urllib.parse import urlsplit


def is_https_origin(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return bool(parts.hostname) and url == f"https://{parts.netloc}"
    return False
