"""The Celery app that workers and Flower share."""

import functools
import os
from typing import Any
from urllib.parse import quote

import celery
import redis
from celery.backends.redis import RedisBackend
from kombu import Exchange, Queue

from fleetcrew.queue import connection, maxmemory, names
from fleetcrew.queue.leases import Leases
from fleetcrew.settings import Settings
from fleetcrew.settings.reloading import Reloader

_HEALTH_CHECK_SECONDS = 4
_SIGQUIT_GRACE_SECONDS = 3


class Backend(RedisBackend):  # type: ignore[misc]
    """Results for stock clients, through our own client and through any outage."""

    @property
    def client(self) -> redis.Redis:
        app: App = self.app
        return app.redis

    def _set(self, key: bytes, value: str, expires: int | None = None) -> None:
        steps = maxmemory.transaction(self.client)
        steps.set(key, value, ex=expires or self.expires or None).publish(key, value).execute()

    @property
    def expires(self) -> int:
        app: App = self.app
        return round(app.settings.job_retention_seconds)

    @expires.setter
    def expires(self, _seconds: int) -> None:
        """Celery sets it once, but the setting can change."""

    def ensure(self, step: Any, arguments: Any, **_policy: Any) -> Any:
        return connection.until_it_works(lambda: step(*arguments))


class App(celery.Celery):  # type: ignore[misc]
    def __init__(self, settings: Settings | Reloader, **more: Any) -> None:
        # Celery lets these win over its settings; messages and records would then part ways.
        for variable in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
            os.environ.pop(f"CELERY_{variable}", None)
        super().__init__("fleetcrew")
        self.reloader = (
            settings if isinstance(settings, Reloader) else Reloader(None, lambda: settings)
        )
        self._clients: dict[int, redis.Redis] = {}
        self.conf.update(_broker(self.settings) | _delivery(self.settings) | more)

    @property
    def settings(self) -> Settings:
        return self.reloader.current

    @property
    def redis(self) -> "redis.Redis":
        """One client a process: a child must not inherit a lock that a parent's thread held."""
        pid = os.getpid()
        if pid not in self._clients:
            self._clients[pid] = connection.connect(self.settings)
        return self._clients[pid]

    @functools.cached_property
    def leases(self) -> Leases:
        return Leases(self.settings)


def _broker(settings: Settings) -> dict[str, Any]:
    server = connection.address(settings)
    login = ":".join(quote(part or "", safe="") for part in (server.username, server.password))
    login = "" if login == ":" else f"{login}@"
    host = f"[{server.host}]" if ":" in server.host else server.host
    url = f"redis://{login}{host}:{server.port}/{server.database}"
    options: dict[str, Any] = {
        "socket_timeout": connection.SOCKET_TIMEOUT_SECONDS,
        "socket_connect_timeout": connection.CONNECT_TIMEOUT_SECONDS,
        "health_check_interval": _HEALTH_CHECK_SECONDS,
        "priority_steps": [0],
    }
    if sentinels := settings.redis_sentinels:
        url = ";".join(f"sentinel://{login}{sentinel}/{server.database}" for sentinel in sentinels)
        options["master_name"] = server.host
        timeout = connection.CONNECT_TIMEOUT_SECONDS
        options["sentinel_kwargs"] = connection.sentinel_options(settings, timeout)
        del options["sentinel_kwargs"]["retry"]  # Flower asks for the settings as JSON
    return {
        "broker_url": url,
        "broker_transport_options": options,
        "broker_use_ssl": connection.tls_options(server) or False,
        "broker_connection_max_retries": None,
        "broker_connection_retry_on_startup": True,
        "broker_channel_error_retry": True,
        "result_backend": f"{__name__}:Backend",
        "result_backend_always_retry": True,
        "result_backend_max_sleep_between_retries_ms": 1000,
        "result_expires": round(settings.job_retention_seconds),
    }


def _delivery(settings: Settings) -> dict[str, Any]:
    return {
        "accept_content": ["json"],
        "task_queues": [Queue(name, Exchange(name), routing_key=name) for name in names.QUEUES],
        "task_acks_late": True,
        "task_reject_on_worker_lost": True,
        "task_time_limit": settings.job_timeout_seconds,
        "worker_concurrency": settings.worker_concurrency,
        # The transport decides itself when a job in reserve will not wait behind a long one.
        "worker_prefetch_multiplier": 1,
        "worker_enable_prefetch_count_reduction": False,
        "worker_cancel_long_running_tasks_on_connection_loss": False,
        "worker_disable_rate_limits": True,
        "worker_send_task_events": True,
        "worker_soft_shutdown_timeout": _SIGQUIT_GRACE_SECONDS,
    }
