"""/v1/pause and /v1/actions: stopping writes, and seeing those that were made."""

import time
from typing import Annotated, Any

import structlog
from fastapi import APIRouter, Depends, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from fleetcrew import validation
from fleetcrew.errors import JobError, within
from fleetcrew.gateway import bodies, problems, routing, shapes
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.services import Holder, Planner, Services, Shared, json_response
from fleetcrew.kube import times
from fleetcrew.state import audit, pauses
from fleetcrew.state.pauses import ACTIONS, Action

router = APIRouter(responses=problems.documented(400, 401, 403, 503))
log = structlog.get_logger(__name__)


def _cluster(caller: Caller, request: Request, *, changes: bool) -> str | None:
    if (name := request.path_params.get("cluster")) is not None:
        caller.require_cluster(name)
        if name not in caller.fleet and _has_left(request, name):
            return str(name)
        return caller.fleet.named(name).name
    if changes and caller.clusters is not None:
        raise JobError(
            f"the token {caller.name!r} is not for the whole fleet; name a cluster", "Forbidden"
        )
    return None


def _has_left(request: Request, name: str) -> bool:
    """A cluster that has left the fleet may still be swept, or still have a pause to end."""
    services: Services = request.app.state.services
    if any(each.name == name for each in services.settings.departed):
        return True
    in_force = [] if request.method == "PUT" else pauses.in_force(services.redis, services.settings)
    return any(pause.cluster == name for pause in in_force)


def _state(
    services: Services, caller: Caller, cluster: str | None, action: Action | None, **more: object
) -> Response:
    def is_in_view(pause: pauses.Pause) -> bool:
        if pause.cluster is None:
            return True
        return cluster in (None, pause.cluster) and caller.sees_cluster(pause.cluster)

    in_force = pauses.in_force(services.redis, services.settings)
    shown = [pause for pause in in_force if action in (None, pause.action) and is_in_view(pause)]
    is_paused = any(pause.cluster in (None, cluster) for pause in shown)
    return json_response({"paused": is_paused, "pauses": [*map(shapes.pause_entry, shown)], **more})


def _show(
    caller: Annotated[Caller, Depends(Holder("plan", "pause"))],
    services: Shared,
    request: Request,
    action: Action | None = None,
) -> Response:
    return _state(services, caller, _cluster(caller, request, changes=False), action)


async def _pause(
    caller: Annotated[Caller, Depends(Holder("pause"))],
    services: Shared,
    request: Request,
    action: Action | None = None,
    reason: Annotated[str | None, Query(max_length=1000, description="Or in a JSON body.")] = None,
    lasts: Annotated[
        str | None, Query(alias="for", description="Such as 2h. Or in a JSON body.")
    ] = None,
) -> Response:
    cluster, actions = _cluster(caller, request, changes=True), [action] if action else ACTIONS
    if body := await bodies.of_hook(request, services.settings):
        given = bodies.decoded(body, object, services.settings)
        asked = validation.parse(shapes.PauseReason, given)
        reason, lasts = asked.reason or reason, lasts if asked.lasts is None else asked.lasts
    with within("for"):
        seconds = None if lasts is None else times.span_seconds(lasts)
    await run_in_threadpool(
        pauses.pause, services.redis, cluster, actions, caller.sender, reason, seconds
    )
    log.warning(
        "writes.paused", cluster=cluster, actions=actions, by=caller.sender, seconds=seconds
    )
    return await run_in_threadpool(_state, services, caller, cluster, action)


def _resume(
    caller: Annotated[Caller, Depends(Holder("write"))],
    services: Shared,
    request: Request,
    action: Action | None = None,
) -> Response:
    cluster, actions = _cluster(caller, request, changes=True), [action] if action else ACTIONS
    ended = pauses.resume(services.redis, cluster, actions)
    log.warning("writes.resumed", cluster=cluster, actions=actions, by=caller.sender)
    return _state(services, caller, cluster, action, resumed=[*map(shapes.pause_entry, ended)])


for _method, _endpoint, _summary in (
    ("GET", _show, "Show which writes are paused."),
    ("PUT", _pause, "Pause writes."),
    ("DELETE", _resume, "Resume writes."),
):
    routing.add_with_optional_cluster(
        router, _method, "/v1/pause", _endpoint, summary=_summary, response_model=shapes.PauseState
    )


@router.get(
    "/v1/actions",
    operation_id="list_actions",
    summary="List the writes of the last 30 days, newest first.",
    response_model=shapes.ActionList,
)
def list_actions(
    caller: Planner,
    services: Shared,
    cluster: str | None = None,
    namespace: str | None = None,
    name: str | None = None,
    since: Annotated[
        str | None, Query(description="An RFC 3339 time, or an age such as 2h.")
    ] = None,
    limit: shapes.Limit = 100,
    cursor: shapes.Cursor = None,
) -> Response:
    def wanted(entry: dict[str, Any]) -> bool:
        written = entry["object"]
        filters = (
            (cluster, entry["cluster"]),
            (namespace, written["namespace"]),
            (name, written["name"]),
        )
        return caller.sees_cluster(entry["cluster"]) and all(
            asked in (None, actual) for asked, actual in filters
        )

    entries, following = audit.page(
        services.redis, wanted, limit, int(cursor) if cursor else None, _moment(since)
    )
    return json_response({"actions": entries, "next": str(following) if following else None})


def _moment(since: str | None) -> float:
    if not since:
        return 0
    if (age := times.duration_seconds(since)) is not None:
        return max(time.time() - age, 0)
    with within("since"):
        return times.parse(since.replace(" ", "+"))  # an unescaped + arrives as a space
