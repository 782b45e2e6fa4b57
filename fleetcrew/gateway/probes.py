"""Routes for the machines that watch the gateway."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from fleetcrew.gateway import cluster_metrics, metrics, problems
from fleetcrew.gateway.services import Planner, Shared
from fleetcrew.queue import intake, maxmemory, records

router = APIRouter()


@router.get("/healthz", operation_id="healthz", summary="The process lives.")
async def healthz() -> dict[str, str]:
    return {"status": "ok"}


@router.get(
    "/readyz",
    operation_id="readyz",
    summary="Redis takes jobs.",
    responses=problems.documented(400, 503),
)
def readyz(
    services: Shared,
    exclude: Annotated[
        Literal["maxmemory"] | None,
        Query(description="For a load balancer: a full Redis still serves pauses and results."),
    ] = None,
) -> dict[str, str]:
    if not services.requirements.were_met:
        services.requirements.check()
    records.check_format(services.redis)
    if maxmemory.is_reached(services.redis) and not exclude:
        raise intake.RedisFullError
    return {"status": "ok"}


@router.get(
    "/metrics",
    operation_id="metrics",
    summary="Metrics for Prometheus.",
    response_class=PlainTextResponse,
    responses=problems.documented(401, 403, 503),
)
def scrape(caller: Planner, services: Shared) -> Response:
    seen = [cluster.name for cluster in caller.fleet]
    collectors = (
        metrics.QueueCollector(services.redis),
        cluster_metrics.ClusterCollector(services.redis, services.settings, seen),
        metrics.ReloadCollector(services.broken_files()),
    )
    text = b"".join(map(generate_latest, collectors))
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
