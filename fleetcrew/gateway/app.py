"""The gateway, assembled and served."""

import asyncio
import contextlib
import functools
import socket
from collections.abc import AsyncIterator

import redis
import structlog
import uvicorn
from fastapi import FastAPI

from fleetcrew import logs
from fleetcrew.errors import invalid
from fleetcrew.gateway import (
    alerts,
    cloudevents,
    clusters,
    jobs,
    karmada,
    probes,
    problems,
    reference,
    writes,
)
from fleetcrew.gateway.services import Services
from fleetcrew.queue import connection, records
from fleetcrew.settings import Settings

_GRACE_SECONDS = 3

log = structlog.get_logger(__name__)


def build(services: Services) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        services.endings.start()
        yield

    app = FastAPI(lifespan=lifespan, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.services = services
    for routes in (jobs, clusters, writes, alerts, cloudevents, karmada, probes, reference):
        app.include_router(routes.router)
    problems.install(app)
    app.openapi = functools.cache(lambda: reference.schema(app))  # type: ignore[method-assign]
    return app


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Callers who wait for a job get it as it stands, and not a cut connection."""
        self.config.app.state.services.endings.close()  # type: ignore[union-attr]
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise invalid(f"cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(settings: Settings, host: str, port: int) -> None:
    logs.configure(settings.log_level)
    if settings.tls_key_file and not settings.tls_cert_file:
        raise invalid("tlsKeyFile: give tlsCertFile too")
    services = Services(settings)
    if not services.tokens:
        log.warning("gateway.no_tokens", remedy="set FLEETCREW_ADMIN_TOKEN, or `tokens`")
    try:
        records.check_format(services.redis)
    except redis.RedisError as error:
        log.warning("redis.unreachable", cause=connection.described(error))
    config = uvicorn.Config(
        build(services),
        log_config=None,
        access_log=False,  # some senders can only put their token in the path
        server_header=False,
        ssl_certfile=settings.tls_cert_file,
        ssl_keyfile=settings.tls_key_file,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    try:
        config.load()
    except OSError as error:
        raise invalid(
            f"tlsCertFile and tlsKeyFile: not a readable certificate and key: {error}"
        ) from None
    listener = listen(host, port)
    log.info("gateway.listening", host=host, port=port)
    asyncio.run(_Server(config).serve([listener]))
