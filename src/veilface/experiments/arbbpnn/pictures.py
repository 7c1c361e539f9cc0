"""Pictures as parts of a page."""

import base64
import io
from collections.abc import Iterable
from html import escape

from PIL import Image

from veilface.core.face import Pixels
from veilface.evaluation.page import Html

_SIDE = 176


def tiles(pictures: Iterable[tuple[Pixels, str]]) -> Html:
    """A wrapping row of thumbnails, each above its caption."""
    return Html(f"<div>{''.join(_tile(pixels, caption) for pixels, caption in pictures)}</div>")


def _tile(pixels: Pixels, caption: str) -> str:
    image, file = Image.fromarray(pixels), io.BytesIO()
    if max(image.size) > _SIDE:
        image.thumbnail((_SIDE, _SIDE))
        image.save(file, kind := "jpeg", quality=85)
    else:  # Single pixels may matter.
        image.save(file, kind := "png")
    source = f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
    return (
        f'<figure style="width:9rem;overflow-wrap:anywhere"><img src="{source}" alt="" '
        f'style="height:{_SIDE}px;object-fit:contain;object-position:left bottom">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
