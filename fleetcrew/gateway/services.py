"""What routes share, and how they ask for it."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from fastapi import Depends, Response
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer
from redis import Redis

from fleetcrew.clusters import fleet, kubeconfig
from fleetcrew.documents import files
from fleetcrew.errors import JobError, invalid
from fleetcrew.gateway import access
from fleetcrew.gateway.access import Caller, Tokens
from fleetcrew.queue import connection
from fleetcrew.queue.notifier import Notifier
from fleetcrew.queue.requirements import Requirements
from fleetcrew.settings import Cluster, Scope, Settings, under_up
from fleetcrew.settings.reloading import Problem, Reloader, Subject
from fleetcrew.settings.watching import WatchedFiles
from fleetcrew.state import notices

# A Redis that has gone silent is reported as down after this long.
_REDIS_TIMEOUT_SECONDS = 2
# A busy Redis takes longer than that to receive and store a large request.
_LARGE_BYTES = 8 << 20
_LARGE_TIMEOUT_SECONDS = 30


class Services:
    def __init__(self, reloader: Reloader) -> None:
        self.reloader = reloader
        self.settings = settings = reloader.current
        self.tokens = Tokens(settings)
        for problem in self.tokens.problems:
            raise invalid(problem)
        self._secrets = WatchedFiles(files.read_secret)
        self._built_from: object = None
        reloader.follow(self._reload)
        self.redis = connection.connect(settings, _REDIS_TIMEOUT_SECONDS)
        self._patient_redis = connection.connect(settings, _LARGE_TIMEOUT_SECONDS)
        self.requirements = Requirements(self.redis, settings)
        self.notifier = Notifier(self.redis)

    def redis_for(self, request: bytes | bytearray) -> Redis:
        return self._patient_redis if len(request) > _LARGE_BYTES else self.redis

    def broken_files(self) -> set[Subject]:
        """The kinds of file that this gateway, or any worker, cannot reload."""
        return {problem.subject for problem in self.reloader.problems} | notices.broken(self.redis)

    def _reload(self, settings: Settings) -> list[Problem]:
        named = [settings.grafana_hmac_secret_file, *(t.token_file for t in settings.tokens)]
        self._secrets.refresh(filter(None, named))
        if takes_contexts := settings.clusters is None and under_up.is_our_parent():
            kubeconfig.keep_last_good(settings)
        secrets = [(each.value, each.problem) for each in self._secrets.by_path.values()]
        if (sources := (settings, secrets, kubeconfig.version())) != self._built_from:
            settings = _with_contexts(settings) if takes_contexts else settings
            self.settings, self.tokens = settings, Tokens(settings, self._secret)
            self._built_from = sources
        return [Problem("token", cause) for cause in self.tokens.problems]

    def _secret(self, path: Path) -> str:
        """Never the last good one: deleting or emptying its file must revoke a token."""
        watched = self._secrets.by_path[path]
        if watched.problem:
            raise invalid(watched.problem)
        return str(watched.value)


def _with_contexts(settings: Settings) -> Settings:
    try:
        names = [cluster.name for cluster in fleet.Fleet.of_contexts(None)]
    except JobError:  # a new file that is broken, which the workers report
        names = []
    return settings.model_copy(update={"clusters": [Cluster(name=name) for name in names]})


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
