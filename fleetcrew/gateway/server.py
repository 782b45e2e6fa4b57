"""The gateway's listeners."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Iterator
from typing import Any

import redis
import structlog
import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fleetcrew import logs
from fleetcrew.errors import invalid
from fleetcrew.gateway import app, extender
from fleetcrew.gateway.services import Services
from fleetcrew.queue import connection, records
from fleetcrew.settings import Settings

_GRACE_SECONDS = 3

log = structlog.get_logger(__name__)


class _WithClientCertificate(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        subject = dict(
            part for name in transport.get_extra_info("peercert")["subject"] for part in name
        )
        self.app_state = {extender.COMMON_NAME: subject.get("commonName", "")}


class _Follower(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The main server takes the signals, and stops this one."""
        yield


class _Main(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, services: Services) -> None:
        super().__init__(config)
        self._services = services
        self.followers: list[tuple[_Follower, socket.socket]] = []

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.notifier.start()
        await super().startup(sockets)
        self._following = [asyncio.create_task(each.serve([own])) for each, own in self.followers]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Callers who wait for a job get it as it stands, and not a cut connection."""
        self._services.notifier.close()
        for follower, _ in self.followers:
            follower.should_exit = True
        await asyncio.gather(super().shutdown(sockets), *self._following)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise invalid(f"cannot listen on {host}:{port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    log.info("gateway.listening", host=host, port=port)
    return listener


def _config(routes: FastAPI, tls_settings: str, **options: Any) -> uvicorn.Config:
    config = uvicorn.Config(
        routes,
        lifespan="off",
        log_config=None,
        access_log=False,  # some senders can only put their token in the path
        server_header=False,
        timeout_graceful_shutdown=_GRACE_SECONDS,
        **options,
    )
    try:
        config.load()
    except OSError as error:
        raise invalid(f"{tls_settings}: not a readable certificate or key: {error}") from None
    return config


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
    tls = {"ssl_certfile": settings.tls_cert_file, "ssl_keyfile": settings.tls_key_file}
    main = _Main(_config(app.build(services), "tlsCertFile and tlsKeyFile", **tls), services)
    if own := settings.extender:
        config = _config(
            app.of_routers(services, extender.router),
            "extender",
            http=_WithClientCertificate,
            ssl_certfile=own.cert_file,
            ssl_keyfile=own.key_file,
            ssl_ca_certs=str(own.client_ca_file),
            ssl_cert_reqs=ssl.CERT_REQUIRED,
        )
        main.followers.append((_Follower(config), _listen(host, own.port)))
    asyncio.run(main.serve([_listen(host, port)]))
