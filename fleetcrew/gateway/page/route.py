"""GET /: the fleet, or one cluster. The page's script asks for the same address to refresh it."""

import redis
import structlog
from fastapi import APIRouter, Request, Response

from fleetcrew.errors import JobError
from fleetcrew.gateway import access
from fleetcrew.gateway.access import Caller
from fleetcrew.gateway.page import detail, fleet, overview, rendering, selection
from fleetcrew.gateway.services import Services, Shared
from fleetcrew.queue import connection

_MOST_HELD = 50

router = APIRouter()
log = structlog.get_logger(__name__)


@router.get("/", include_in_schema=False)
def show(request: Request, services: Shared) -> Response:
    try:
        caller = services.tokens.caller(access.secret_in(request.headers))
        caller.require("plan")
    except JobError as refusal:
        if "text/html" not in request.headers.get("Accept", ""):
            raise
        return _refused(request, refusal)
    frame: dict[str, object] = {"caller": caller, "flower_url": services.settings.flower_url}
    try:
        return _view(request, services, caller, frame)
    except redis.RedisError as error:
        log.warning("redis.unreachable", cause=connection.described(error))
        answer = rendering.response(request, "unavailable.html", 503, **frame)
        answer.headers["Retry-After"] = "5"
        return answer


def _view(
    request: Request, services: Services, caller: Caller, frame: dict[str, object]
) -> Response:
    name, open_jobs = request.query_params.get("cluster"), _held(request, "job-")
    if name is None:
        shown = overview.read(services, caller, None, open_jobs)
        asked = selection.Selection.of(request.query_params)
        table = selection.table(shown.clusters, asked, _held(request, "cluster-"))
        totals = fleet.totals(shown.clusters, services.settings.currency)
        return rendering.response(
            request, "overview.html", 200, overview=shown, table=table, totals=totals, **frame
        )
    if name not in caller.fleet:  # the same answer whether or not another token would see it
        return rendering.response(request, "missing.html", 404, **frame)
    cluster = caller.fleet.named(name)
    shown = overview.read(services, caller, cluster, open_jobs)
    more = detail.read(services, caller, cluster, shown.now)
    return rendering.response(request, "detail.html", 200, overview=shown, detail=more, **frame)


def _held(request: Request, prefix: str) -> list[str]:
    """The entries that the reader has open or is on, which the script names by their ids."""
    ids = request.query_params.getlist("keep")[:_MOST_HELD]
    return [each.removeprefix(prefix) for each in ids if each.startswith(prefix)]


def _refused(request: Request, refusal: JobError) -> Response:
    if refusal.code == "Forbidden":
        return rendering.response(request, "refused.html", 403, complaint=refusal.message)
    answer = rendering.response(request, "refused.html", 401, complaint=None)
    # A challenge would open the browser's dialog at each refresh with a token that was replaced.
    if not ("X-Requested-With" in request.headers and "Authorization" in request.headers):
        answer.headers["WWW-Authenticate"] = 'Basic realm="fleetcrew"'
    return answer
