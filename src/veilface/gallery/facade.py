"""The one facade: it checks what it is given, and passes it from the edge to the gallery's site."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from veilface.core.folders import StrPath, gallery_folder
from veilface.embedded.layout import is_embedded
from veilface.embedded.site import LocalSite, create_site
from veilface.gallery.enrolling import Enrolling
from veilface.gallery.people import People
from veilface.gallery.recognising import Recognising
from veilface.gallery.upkeep import Upkeep
from veilface.recognizers.loading import new_settings


class Gallery(Enrolling, Recognising, People, Upkeep):
    """Enrolled people, kept as secret shares. Threads may share one, and processes a folder.

    A photo is a path, bytes, a binary file, a Pillow image or an RGB uint8 array. A refusal is
    a false `Decision`; where nothing was decided, a `VeilfaceError` is raised. A `key` is a `Key`,
    or the path of a key file or of its QR code.
    """

    @classmethod
    def create(
        cls,
        path: StrPath | None = None,
        *,
        method: str = "shared",
        profile: str | None = None,
        models: StrPath | None = None,
        dimensions: int | None = None,
        threshold: float | None = None,
    ) -> Self:
        """Make a gallery for photos; or with `dimensions` and `threshold`, for your own vectors.

        With photos, a `threshold` replaces the method's own.
        """
        settings, recognizer = new_settings(method, profile, models, dimensions, threshold)
        create_site(gallery_folder(path), settings)
        gallery = cls.open(path, models=models)
        gallery._edge.loaded = recognizer
        return gallery

    @classmethod
    def open(cls, path: StrPath | None = None, *, models: StrPath | None = None) -> Self:
        """`models` is needed only if they are no longer where the gallery remembers them."""
        folder = gallery_folder(path)
        if is_embedded(folder):
            return cls(LocalSite(folder), models)
        from veilface.cluster.edge.site import RemoteSite

        return cls(RemoteSite(folder), models)

    @classmethod
    def restore(cls, file: StrPath, path: StrPath | None = None, *, passphrase: str) -> Self:
        """Bring a backup back to a new folder, or its keys back to a gallery that lost them."""
        from veilface.cluster.backup import restore

        restore(Path(file), gallery_folder(path), passphrase)
        return cls.open(path)


@contextmanager
def throwaway(**options: Any) -> Iterator[Gallery]:
    """An empty gallery that leaves nothing behind, not even its keys."""
    with tempfile.TemporaryDirectory() as folder, Gallery.create(folder, **options) as gallery:
        keys = gallery.status().keys
        try:
            yield gallery
        finally:
            shutil.rmtree(keys, ignore_errors=True)
