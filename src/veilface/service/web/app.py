"""Putting the routes, the guard and the background work together."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import asdict
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter

from veilface.core.errors import VeilfaceError
from veilface.gallery import Gallery
from veilface.service.web.compreface import replies as compreface_replies
from veilface.service.web.compreface import routes as compreface
from veilface.service.web.guard import Guard, admit
from veilface.service.web.problems import HANDLED, Problem, explain, log
from veilface.service.web.routes import (
    attempts,
    audit,
    grants,
    invitations,
    keys,
    pages,
    people,
    upkeep,
)
from veilface.service.web.service import Service, Setup

_ABOUT = (
    "Send your key as `Authorization: Bearer KEY`. A photo is a multipart file, the raw body, "
    "base64 or a data URL, and a photo's options may be in the query or beside it in the body. "
    "A refused face is a 200 with `accepted` false; an error has a `reason` and a `message`."
)


def create_app(setup: Setup) -> FastAPI:
    """Open the gallery. The application closes it when it stops."""
    service = Service(Gallery.open(setup.folder, models=setup.models), setup)
    app = FastAPI(
        title="veilface",
        version=version("veilface"),
        description=_ABOUT,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        dependencies=[Depends(admit)],
        exception_handlers=dict.fromkeys(HANDLED, _answer),
        lifespan=_running,
    )
    app.state.service = service
    for routes in (attempts, grants, people, invitations, keys, audit, upkeep, pages):
        app.include_router(routes.router, responses=_errors(Problem))
    app.include_router(compreface.router, responses=_errors(compreface_replies.Failure))
    app.mount("/static", StaticFiles(directory=pages.STATIC))
    app.add_middleware(Guard, service.tallies)
    return app


def _errors(model: type) -> dict[int | str, dict[str, object]]:
    content = {"application/json": {"schema": TypeAdapter(model).json_schema()}}
    return {
        "4XX": {"content": content, "description": "The request was refused."},
        "503": {"content": content, "description": "Overloaded, or the gallery cannot answer."},
    }


async def _answer(request: Request, error: Exception) -> JSONResponse:
    found = explain(error)
    if request.scope["path"].startswith(compreface.router.prefix):
        return compreface_replies.failure(found)
    problem = Problem(found.reason, found.detail)
    return JSONResponse(asdict(problem), found.status_code, found.headers)


@asynccontextmanager
async def _running(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    chores = {service.tallies.flush: 2, service.check: 5, service.tidy: 3600}
    with service.gallery, service:
        await _attempt(service.check)
        await _attempt(service.tidy)
        tasks = [asyncio.create_task(_every(seconds, chore)) for chore, seconds in chores.items()]
        yield
        for task in tasks:
            task.cancel()


async def _every(seconds: float, chore: Callable[[], object]) -> None:
    while True:
        await asyncio.sleep(seconds)
        await _attempt(chore)


async def _attempt(chore: Callable[[], object]) -> None:
    try:
        await asyncio.to_thread(chore)
    except VeilfaceError as error:
        log.error("%s", error)
    except Exception:  # Our mistake must not end the retention of people for good.
        log.exception("a chore failed")
