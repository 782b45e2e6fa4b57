"""/v1/clusters: what the last status job of each cluster found."""

from typing import Any

from fastapi import APIRouter, Response

from fleetcrew.gateway import problems, shapes
from fleetcrew.gateway.services import Planner, Shared, json_response
from fleetcrew.jobs.status.history import History
from fleetcrew.settings import Cluster
from fleetcrew.state import clock, status

router = APIRouter(responses=problems.documented(401, 403, 503))


@router.get(
    "/v1/clusters",
    operation_id="list_clusters",
    summary="List each cluster's last status and its age.",
    response_model=shapes.ClusterList,
)
def list_clusters(caller: Planner, services: Shared) -> Response:
    histories = status.histories(services.redis, [cluster.name for cluster in caller.fleet])
    now = clock.now(services.redis)
    rows = [_row(*pair, now) for pair in zip(caller.fleet, histories, strict=True)]
    return json_response({"clusters": rows})


def _row(cluster: Cluster, history: History | None, now: float) -> dict[str, Any]:
    known = history or History()
    return {
        "name": cluster.name,
        "labels": cluster.labels,
        "status": history and history.result(),
        "updatedAt": shapes.moment(max(known.observed_at, known.collected_at)),
        "ageSeconds": known.age_seconds(now),
    }
