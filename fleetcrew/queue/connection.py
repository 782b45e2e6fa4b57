"""Clients for the configured Redis: with a password, verified TLS and Sentinel."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any, TypeVar

import redis
import structlog
from redis.backoff import NoBackoff
from redis.retry import Retry
from redis.sentinel import Sentinel

from fleetcrew.documents import files
from fleetcrew.errors import invalid
from fleetcrew.settings import Settings, redis_address
from fleetcrew.settings.redis_address import RedisAddress

T = TypeVar("T")

SOCKET_TIMEOUT_SECONDS = 5
CONNECT_TIMEOUT_SECONDS = 3
_FIRST_RETRY_SECONDS = 0.05
_LONGEST_RETRY_SECONDS = 1

log = structlog.get_logger(__name__)


def address(settings: Settings) -> RedisAddress:
    if not settings.redis_url:
        raise invalid("no Redis is configured; set FLEETCREW_REDIS_URL, or run `fleetcrew up`")
    parsed = redis_address.parse(settings.redis_url)
    if settings.redis_password:
        return dataclasses.replace(parsed, password=settings.redis_password.get_secret_value())
    if settings.redis_password_file:
        return dataclasses.replace(parsed, password=files.read_secret(settings.redis_password_file))
    return parsed


def tls_options(server: RedisAddress) -> dict[str, Any]:
    """Always verifying, which kombu is not when it is given a bare rediss:// URL."""
    if server.tls is None:
        return {}
    return {"ssl_cert_reqs": "required", "ssl_check_hostname": True, **server.tls}


def _socket_options(server: RedisAddress, timeout_seconds: float) -> dict[str, Any]:
    return {
        "socket_timeout": timeout_seconds,
        "socket_connect_timeout": min(timeout_seconds, CONNECT_TIMEOUT_SECONDS),
        # Callers decide whether to try again: the gateway must answer 503 at once.
        "retry": Retry(NoBackoff(), 0),
        **({} if server.tls is None else {"ssl": True, **tls_options(server)}),
    }


def sentinel_options(settings: Settings, timeout_seconds: float) -> dict[str, Any]:
    secret = settings.redis_sentinel_password
    password = secret.get_secret_value() if secret else None
    return _socket_options(address(settings), timeout_seconds) | {"password": password}


def connect(settings: Settings, timeout_seconds: float = SOCKET_TIMEOUT_SECONDS) -> redis.Redis:
    """A client that connects on first use, and again after any failure."""
    server = address(settings)
    options: dict[str, Any] = _socket_options(server, timeout_seconds) | {
        "db": server.database,
        "username": server.username,
        "password": server.password,
        "protocol": 2,
    }
    if not settings.redis_sentinels:
        return redis.Redis(server.host, server.port, **options)
    sentinels = Sentinel(
        [redis_address.host_and_port(sentinel) for sentinel in settings.redis_sentinels],
        sentinel_kwargs=sentinel_options(settings, timeout_seconds),
        **options,
    )
    primary: redis.Redis = sentinels.master_for(server.host)
    return primary


def described(error: redis.RedisError) -> str:
    """Without the command that failed, which redis-py may quote with its arguments."""
    text = str(error).rpartition("caused error: ")[2].partition(" script: ")[0]
    if "No master found" in text:
        text = "no Sentinel names a primary"
    return f"{type(error).__name__}: {text[:200]}"


def until_it_works(step: Callable[[], T]) -> T:
    """Repeat a step through any outage, out-of-memory and read-only included."""
    pause = _FIRST_RETRY_SECONDS
    while True:
        try:
            return step()
        except redis.RedisError as error:
            log.warning("redis.retrying", cause=described(error))
        time.sleep(pause)
        pause = min(pause * 2, _LONGEST_RETRY_SECONDS)
