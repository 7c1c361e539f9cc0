"""The parts of a self-contained HTML page. Whatever text they are given stays text."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, NewType

from veilface.core.errors import InvalidInputError
from veilface.core.folders import StrPath
from veilface.storage.files import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Html = NewType("Html", str)

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff;
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccd }
p, ul { max-width: 50rem }
.scroll { overflow-x: auto; margin: 1.5rem 0 }
table { border-collapse: collapse; font-size: .875rem; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; font-size: 1rem; white-space: nowrap }
th, td { text-align: left; padding: .25rem 1.25rem .25rem 0; border-bottom: 1px solid #e3e5ea }
th, figcaption { color: #556 }
figure { display: inline-block; vertical-align: top; width: 32rem; max-width: 100%;
         margin: 1rem 1rem 0 0; font-size: .875rem }
img { width: 100% }
"""


def _element(tag: str, text: object) -> Html:
    return Html(f"<{tag}>{escape(str(text))}</{tag}>")


def heading(text: str, level: int = 2) -> Html:
    return _element(f"h{level}", text)


def paragraph(text: str) -> Html:
    return _element("p", text)


def bullets(items: Iterable[str]) -> Html:
    return Html(f"<ul>{''.join(_element('li', item) for item in items)}</ul>")


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    lines = ["".join(_element("th", cell) for cell in header)]
    lines += ["".join(_element("td", cell) for cell in row) for row in rows]
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    return Html(f'<div class="scroll"><table>{_element("caption", title)}{body}</table></div>')


def figure(plot: "Figure", caption: str) -> Html:
    """The browser draws the plot's text, so that every script shows."""
    from matplotlib import rc_context

    drawing = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot.savefig(drawing, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
    image = f'<img src="{source}" alt="{escape(caption)}">'
    return Html(f"<figure>{image}{_element('figcaption', caption)}</figure>")


def check_page(path: StrPath) -> None:
    """A page replaces only a page, never a photo or a key that was named by mistake."""
    file = Path(path)
    if file.suffix.lower() not in (".html", ".htm") or file.is_dir() or not file.parent.is_dir():
        raise InvalidInputError(f"cannot write {path}: name an .html file in a folder that exists")


def write_page(path: StrPath, title: str, parts: Iterable[Html]) -> None:
    """Only its owner can read the file, since it may name people."""
    check_page(path)
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f"{_element('title', title)}<style>{_STYLE}</style></head><body>",
        heading(title, 1),
        *parts,
        "</body></html>\n",
    ]
    with whole_file(Path(path)) as file:
        file.write("\n".join(lines).encode(errors="backslashreplace"))
