"""/v1/launches: the machines that we run, as the last sweep of each cluster found them."""

from typing import Any

from fastapi import APIRouter, Response

from fleetcrew.gateway import problems, shapes
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.services import Planner, Services, Shared, json_response
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.set_aside import SetAside
from fleetcrew.kube.labels import CAPACITY_TYPE, ZONE
from fleetcrew.state import clock, launches, set_aside

router = APIRouter(responses=problems.documented(400, 401, 403, 503))


@router.get(
    "/v1/launches",
    operation_id="list_launches",
    summary="List the machines that fleetcrew runs, and what its plans leave out for now.",
    response_model=shapes.LaunchList,
)
def list_launches(caller: Planner, services: Shared, cluster: str | None = None) -> Response:
    if cluster is not None:
        caller.require_cluster(cluster)
    names, now = _with_providers(services, caller, cluster), clock.now(services.redis)
    machines = [
        _machine(name, launch, now)
        for name in names
        for launch in launches.stored(services.redis, name)
        if launch.may_have_a_machine
    ]
    aside = [_aside(n, each) for n in names for each in set_aside.in_force(services.redis, n, now)]
    return json_response(
        {"launches": machines, "setAside": aside, "currency": services.settings.currency}
    )


def _with_providers(services: Services, caller: Caller, asked: str | None) -> list[str]:
    """A cluster that has left the fleet is listed until it is settled, and after that by name."""
    if asked is not None:
        if asked not in caller.fleet and launches.stored(services.redis, asked):
            return [asked]
        return [asked] if caller.fleet.named(asked).provider else []
    departed = (each.name for each in services.settings.departed if caller.sees_cluster(each.name))
    unsettled = [name for name in departed if not launches.are_settled(services.redis, name)]
    return [each.name for each in caller.fleet if each.provider] + unsettled


def _machine(cluster: str, launch: Launch, now: float) -> dict[str, Any]:
    return {
        "cluster": cluster,
        "id": launch.id,
        "state": launch.removal or launch.state,
        "node": launch.node or None,
        "providerID": launch.provider_id or None,
        "nodePool": launch.pool,
        "instanceType": launch.instance_type,
        "zone": launch.labels[ZONE],
        "capacityType": launch.labels[CAPACITY_TYPE],
        "price": launch.price,
        "ageSeconds": round(max(now - launch.planned_at, 0), 3),
        "error": launch.error,
    }


def _aside(cluster: str, each: SetAside) -> dict[str, Any]:
    named = {"cluster": cluster, "subject": each.subject, "name": each.name}
    return named | {"until": shapes.moment(each.until), "message": each.cause}
