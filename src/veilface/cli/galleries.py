"""Galleries that commands make on their own."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import veilface
from veilface.cli.output import notice
from veilface.core.errors import GalleryExistsError, GalleryNotFoundError
from veilface.core.folders import gallery_folder


def open_or_create(folder: Path | None, models: str | None) -> "veilface.Gallery":
    with suppress(GalleryNotFoundError):
        return veilface.Gallery.open(folder, models=models)
    try:
        gallery = veilface.Gallery.create(folder, models=models)
    except GalleryExistsError:  # Another process was quicker.
        return veilface.Gallery.open(folder, models=models)
    notice(f"made a new gallery in {gallery_folder(folder)}")
    return gallery


@contextmanager
def throwaway(models: str | None) -> Iterator["veilface.Gallery"]:
    """An empty gallery that leaves nothing behind, not even its keys."""
    with (
        tempfile.TemporaryDirectory() as folder,
        veilface.Gallery.create(folder, models=models) as gallery,
    ):
        keys = gallery.status().keys
        try:
            yield gallery
        finally:
            shutil.rmtree(keys, ignore_errors=True)
