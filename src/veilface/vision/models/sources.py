"""Getting model files from a folder or from the Hugging Face hub."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from veilface.core.errors import ModelError
from veilface.core.folders import StrPath, cache_folder

_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Folder:
    path: Path

    def __str__(self) -> str:
        return str(self.path)

    def read(self, name: str, sha256: str | None = None) -> bytes:
        try:
            data = (self.path / name).read_bytes()
        except OSError as error:
            raise ModelError(f"cannot read {self.path / name}: {error.strerror}") from None
        if sha256 not in (None, hashlib.sha256(data).hexdigest()):
            raise ModelError(
                f"{self.path / name} is damaged or is another model: its SHA-256 is not {sha256}; "
                "download it again"
            )
        return data


@dataclass(frozen=True, slots=True)
class Hub:
    repository: str

    def __str__(self) -> str:
        return self.repository

    def read(self, name: str, sha256: str | None = None) -> bytes:
        """Use the copy in our cache if it is sound. Only otherwise is the network touched."""
        copy = Folder(cache_folder() / "hub" / self.repository)
        try:
            return copy.read(name, sha256)
        except ModelError:
            self._download(name, copy.path)
            return copy.read(name, sha256)

    def _download(self, name: str, folder: Path) -> None:
        os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(self.repository, name, local_dir=folder, force_download=True)
        except Exception as error:  # The hub's, the HTTP library's or the disk's.
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise ModelError(
                f"cannot download {name} from huggingface.co/{self.repository} ({cause}). "
                "To work offline, put the model files in a folder and pass --models FOLDER, "
                "or set VEILFACE_MODELS"
            ) from error


Source = Folder | Hub


def parse_source(given: StrPath) -> Source:
    """A folder if there is one of this name, or else a repository such as `owner/model`."""
    path = Path(os.path.abspath(os.path.expanduser(given)))
    if os.path.isdir(path):
        return Folder(path)
    if isinstance(given, str) and _REPOSITORY.fullmatch(given):
        return Hub(given)
    raise ModelError(
        f"there is no models folder at {path}; give one with --models FOLDER or VEILFACE_MODELS"
    )
