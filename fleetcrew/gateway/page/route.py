"""GET /: the page. Its script refreshes it by asking for the same address again."""

import redis
import structlog
from fastapi import APIRouter, Request, Response

from fleetcrew.errors import JobError
from fleetcrew.gateway import access
from fleetcrew.gateway.page import overview, rendering
from fleetcrew.gateway.services import Shared
from fleetcrew.queue import connection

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
    frame = {"caller": caller, "flower_url": services.settings.flower_url}
    try:
        shown = overview.read(services, caller)
    except redis.RedisError as error:
        log.warning("redis.unreachable", cause=connection.described(error))
        answer = rendering.response(request, "unavailable.html", 503, **frame)
        answer.headers["Retry-After"] = "5"
        return answer
    return rendering.response(request, "overview.html", 200, overview=shown, **frame)


def _refused(request: Request, refusal: JobError) -> Response:
    if refusal.code == "Forbidden":
        return rendering.response(request, "refused.html", 403, complaint=refusal.message)
    answer = rendering.response(request, "refused.html", 401, complaint=None)
    answer.headers["WWW-Authenticate"] = 'Basic realm="fleetcrew"'
    return answer
