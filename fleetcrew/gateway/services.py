"""What routes share, and how they ask for it."""

from typing import Annotated, Any

import msgspec
from fastapi import Depends, Response
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from fleetcrew.gateway import access
from fleetcrew.gateway.access import Caller, Tokens
from fleetcrew.queue import connection
from fleetcrew.queue.notifier import Notifier
from fleetcrew.queue.requirements import Requirements
from fleetcrew.settings import Scope, Settings

# A Redis that has gone silent is reported as down after this long.
_REDIS_TIMEOUT_SECONDS = 2


class Services:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.tokens = Tokens(settings)
        self.redis = connection.connect(settings, _REDIS_TIMEOUT_SECONDS)
        self.requirements = Requirements(self.redis, settings)
        self.notifier = Notifier(self.redis)


async def _services(request: HTTPConnection) -> Services:
    services: Services = request.app.state.services
    return services


Shared = Annotated[Services, Depends(_services)]


class Holder(HTTPBearer):
    """Finds the caller before any body is read, and marks the route in the OpenAPI schema."""

    def __init__(self, *any_of: Scope) -> None:
        super().__init__(scheme_name="token")
        self._scopes = any_of

    async def __call__(self, request: HTTPConnection) -> Any:
        secret = access.secret_in(request.headers)
        caller = (await _services(request)).tokens.caller(secret)
        caller.require(*self._scopes)
        return caller


Planner = Annotated[Caller, Depends(Holder("plan"))]


def json_response(
    body: object, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    return Response(msgspec.json.encode(body), status, headers, "application/json")
