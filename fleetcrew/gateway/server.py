"""The gateway's listeners."""

import asyncio
import functools
import socket
import ssl
from asyncio import sslproto
from typing import Any

import redis
import structlog
import uvicorn
from fastapi import FastAPI

from fleetcrew import logs
from fleetcrew.errors import invalid
from fleetcrew.gateway import app, certificates, extender
from fleetcrew.gateway.connections import Connections
from fleetcrew.gateway.protocol import Protocol
from fleetcrew.gateway.services import Services
from fleetcrew.queue import connection
from fleetcrew.settings.reloading import Reloader

_GRACE_SECONDS = 3
# asyncio gives every TLS connection a buffer of 256 KiB before its first byte.
_TLS_BUFFER_BYTES = 32 << 10

log = structlog.get_logger(__name__)


class _Server(uvicorn.Server):
    """uvicorn serves the connections of every listener, and `Connections` accepts them."""

    def __init__(self, config: uvicorn.Config, services: Services) -> None:
        super().__init__(config)
        self._services = services
        self._connections = Connections(services)
        self.listeners: dict[socket.socket, uvicorn.Config] = {}

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._services.notifier.start()
        await super().startup([])
        work = [self._connections.sweep(), *map(self._accept, self.listeners)]
        self._accepting = [asyncio.create_task(each) for each in work]

    async def _accept(self, listener: socket.socket) -> None:
        config = self.listeners[listener]
        protocol = functools.partial(
            Protocol, self._connections, config=config, server_state=self.server_state
        )
        with listener:
            await self._connections.accept(listener, config.ssl, protocol)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Callers who wait for a job get it as it stands, and not a cut connection."""
        self._services.notifier.close()
        for task in self._accepting:
            task.cancel()
        await super().shutdown()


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
        ws="none",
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


def serve(reloader: Reloader, host: str, port: int) -> None:
    settings = reloader.current
    logs.configure(settings.log_level)
    if settings.tls_key_file and not settings.tls_cert_file:
        raise invalid("tlsKeyFile: give tlsCertFile too")
    services = Services(reloader)
    if not services.tokens:
        log.warning("gateway.no_tokens", remedy="set FLEETCREW_ADMIN_TOKEN, or `tokens`")
    try:
        services.requirements.check()
    except redis.RedisError as error:
        log.warning("redis.unreachable", cause=connection.described(error))
        services.requirements.check_once_it_is_up()
    tls = {"ssl_certfile": settings.tls_cert_file, "ssl_keyfile": settings.tls_key_file}
    sslproto.SSLProtocol.max_size = _TLS_BUFFER_BYTES
    main = _Server(_config(app.build(services), "tlsCertFile and tlsKeyFile", **tls), services)
    if own := settings.extender:
        config = _config(
            app.of_routers(services, extender.router),
            "extender",
            ssl_certfile=own.cert_file,
            ssl_keyfile=own.key_file,
            ssl_ca_certs=str(own.client_ca_file),
            ssl_cert_reqs=ssl.CERT_REQUIRED,
        )
        main.listeners[_listen(host, own.port)] = config
    main.listeners[_listen(host, port)] = main.config
    for listening in main.listeners.values():
        certificates.follow(listening, reloader)
    reloader.start()
    asyncio.run(main.serve())
