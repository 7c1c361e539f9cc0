"""Health, status, metrics and settings."""

from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from pydantic import Field

from veilface.core.records import Status, StoreHealth
from veilface.service.web.access import Admin, Monitor, TheService
from veilface.service.web.figures import Metrics, Period, activity
from veilface.service.web.problems import RequestError
from veilface.service.web.store.preferences import Chosen
from veilface.service.web.uploads import Options

router = APIRouter(tags=["Upkeep"])


class Choosing(Options):
    retention_days: int | None = Field(
        ge=1, le=36500, strict=True, description="Erase people unused for so long; null for never."
    )
    notice: str = Field(max_length=4000, description="Added to the wording of consent.")


@dataclass(frozen=True, slots=True)
class Applied(Chosen):
    erased: tuple[str, ...] = ()


@router.get("/healthz", status_code=204)
async def alive() -> None:
    """The process answers. No key is needed."""


@router.get("/readyz", status_code=204)
async def ready(service: TheService) -> None:
    """The gallery could decide when it was last checked, seconds ago. No key is needed."""
    if not service.ready:
        raise RequestError(503, "unavailable", "too few of the gallery's stores answer")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(_: Monitor, service: TheService) -> bytes:
    """For Prometheus, over all workers."""
    return generate_latest(Metrics(service.tallies.since(0), service.gallery.health()))


@router.get("/v1/health")
def health(caller: Monitor) -> tuple[StoreHealth, ...]:
    """Whether each store answers."""
    return caller.gallery.health()


@router.get("/v1/activity")
def recent_activity(
    _: Monitor,
    service: TheService,
    periods: Annotated[int, Query(ge=1, le=31)] = 24,
    hours: Annotated[int, Query(ge=1, le=24, description="In each period.")] = 1,
) -> list[Period]:
    """Attempts through this service and their latency, oldest first."""
    return activity(service.tallies, periods, hours)


@router.get("/v1/status")
def status(caller: Admin) -> Status:
    """Describe the gallery, and check every stored share. It is slow on a large one."""
    return caller.gallery.status()


@router.get("/v1/settings")
def read_settings(_: Admin, service: TheService) -> Chosen:
    """The retention period, and your addition to the wording of consent."""
    return service.preferences.chosen()


@router.put("/v1/settings")
def change_settings(caller: Admin, service: TheService, asked: Choosing) -> Applied:
    """A retention period is applied at once, and then every hour."""
    chosen = Chosen(asked.retention_days, asked.notice.strip())
    days = chosen.retention_days
    caller.gallery.note("settings", f"retention {days} days" if days else "no retention")
    service.preferences.choose(chosen)
    return Applied(**asdict(chosen), erased=tuple(service.tidy()))
