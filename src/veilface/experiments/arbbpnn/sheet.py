"""A search's contact sheet, with a section for each level."""

from collections.abc import Iterator
from pathlib import Path

from veilface.core.face import Pixels
from veilface.core.folders import StrPath
from veilface.evaluation import page
from veilface.experiments.arbbpnn.pictures import tiles
from veilface.experiments.arbbpnn.retrieval import Found, Hit, Pictures
from veilface.vision import reading

MAX_SHOWN = 300


def as_level(level: float) -> str:
    return f"{100 * level:g}%"


def write_sheet(path: StrPath, key: StrPath, pictures: Pictures, found: Found, note: str) -> None:
    """`note` says what passed. The page holds the pictures themselves."""
    parts = [page.paragraph(note), page.heading("Key picture")]
    parts.append(tiles([(_small(key), Path(key).name)]))
    parts += _sections(pictures, found)
    if len(found.hits) > MAX_SHOWN:
        parts.append(page.paragraph(f"Only the nearest {MAX_SHOWN} are shown."))
    if pictures.skipped:
        rows = [(each.photo, each.message) for each in pictures.skipped]
        parts.append(page.table("Not searched", ["file", "why"], rows))
    page.write_page(path, f"Pictures like {Path(key).name}", parts)


def _sections(pictures: Pictures, found: Found) -> Iterator[page.Html]:
    shown = list(enumerate(found.hits[:MAX_SHOWN], 1))
    for level in dict.fromkeys(hit.level for hit in sorted(found.hits[:MAX_SHOWN], key=_by_score)):
        yield page.heading(f"Level {as_level(level)}")
        yield tiles(
            (_small(path), f"{rank}. {path.parent.name}/{path.name} ({hit.score:.3f})")
            for rank, hit in shown
            if hit.level == level and (path := pictures.paths[hit.number])
        )


def _by_score(hit: Hit) -> float:
    return -hit.score


def _small(photo: StrPath) -> Pixels:
    return reading.decode(reading.load(photo), 256)[0]
