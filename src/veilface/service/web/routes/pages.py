"""The web pages. They hold no data: each asks the API with the key that its browser has."""

from collections.abc import Callable
from pathlib import Path

from fastapi import APIRouter
from fastapi.responses import FileResponse

STATIC = Path(__file__).parent.parent / "static"
router = APIRouter(include_in_schema=False)


def _page(name: str) -> Callable[[], FileResponse]:
    return lambda: FileResponse(STATIC / f"{name}.html")


router.add_api_route("/", _page("home"), name="page")
for _name in ("admin", "kiosk", "enrol", "consent", "docs"):
    router.add_api_route(f"/{_name}", _page(_name), name="page")
