"""Where things are kept when the user does not say."""

import os
from pathlib import Path

import platformdirs

StrPath = str | os.PathLike[str]


def gallery_folder(given: StrPath | None = None) -> Path:
    chosen = given or os.environ.get("VEILFACE_GALLERY")
    default = platformdirs.user_data_path("veilface", appauthor=False) / "gallery"
    return Path(os.path.abspath(os.path.expanduser(chosen or default)))


def keys_folder() -> Path:
    return platformdirs.user_config_path("veilface", appauthor=False) / "keys"


def cache_folder() -> Path:
    return platformdirs.user_cache_path("veilface", appauthor=False)
