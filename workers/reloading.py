"""What a worker keeps up to date besides the settings themselves."""

import contextlib
import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path

import redis
import structlog

from fleetcrew.queue.celery_app import App
from fleetcrew.queue.connection import until_it_works
from fleetcrew.runs import customizations
from fleetcrew.settings import Settings
from fleetcrew.settings.reloading import Reloader
from fleetcrew.state import launches, notices, workers

from . import prices
from .clock import Clock

_LOOK_SECONDS = 0.5
_REPORTS_PER_LEASE = 4

log = structlog.get_logger(__name__)


def reloader(path: Path | None, load: Callable[[], Settings]) -> Reloader:
    def checked() -> Settings:
        settings = load()
        customizations.configured(settings)  # raises for a broken file that is newly named
        return settings

    return Reloader(path, checked)


class Follower:
    """Runs a clock for the current settings, and tells the gateways of life and broken files.

    It has its own thread, so that a Redis that hangs cannot hold up a reload.
    """

    def __init__(self, app: App) -> None:
        self._app = app
        self._stopping = threading.Event()
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._reporter = threading.Thread(target=self._report_life, name="life", daemon=True)

    def start(self) -> None:
        for work in (self._run, self._name_abandoned_clusters, self._share_prices):
            threading.Thread(target=work, name="follower", daemon=True).start()
        self._reporter.start()

    def stop(self) -> None:
        self._stopping.set()
        self._reporter.join(_LOOK_SECONDS)

    def _report_life(self) -> None:
        client, seconds = self._app.redis, self._app.settings.lease_seconds
        while not self._stopping.is_set():
            with contextlib.suppress(redis.RedisError):
                workers.report(client, self._name, seconds)
            self._stopping.wait(seconds / _REPORTS_PER_LEASE)
        with contextlib.suppress(redis.RedisError):
            workers.leave(client, self._name)

    def _run(self) -> None:
        app = self._app
        while not self._stopping.is_set():
            # A new clock fires the current slots again, and Redis lets each through only once.
            clock = Clock(app.redis, settings := app.settings)
            clock.start()
            while app.settings is settings and not self._stopping.wait(_LOOK_SECONDS):
                with contextlib.suppress(redis.RedisError):
                    notices.post_broken(app.redis, {each.subject for each in app.reloader.problems})
            clock.stop()

    def _share_prices(self) -> None:
        prices.keep_shared(self._app, self._stopping)

    def _name_abandoned_clusters(self) -> None:
        """A new process knows nothing of how to reach a cluster that left before it started."""
        client, known = self._app.redis, {each.name for each in self._app.settings.clusters or []}
        for name in until_it_works(lambda: launches.unsettled_clusters(client, besides=known)):
            remedy = "put it back in `clusters` until they are, or check its machines by hand"
            log.error("cluster.launches_not_settled", cluster=name, remedy=remedy)
