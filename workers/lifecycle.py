"""A worker from start to stop."""

import importlib
import os
import socket
from collections.abc import Sequence
from typing import Any, ClassVar

from celery import bootsteps, signals
from celery.worker.control import inspect_command

from fleetcrew import logs
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.lua import pool
from fleetcrew.queue import transport
from fleetcrew.queue.celery_app import App
from fleetcrew.runs import customizations, kinds
from fleetcrew.settings import Settings

from .clock import Clock

# A replacement child may start while the machine is busy; Celery's default of 4 s kills it.
_CHILD_START_SECONDS = 30


class _Background(bootsteps.StartStopStep):  # type: ignore[misc]
    """The parent's two threads."""

    requires: ClassVar = {"celery.worker.components:Pool"}

    def start(self, worker: Any) -> None:
        app: App = worker.app
        app.leases.start()
        self._clock = Clock(app.redis, app.settings)
        self._clock.start()

    def stop(self, worker: Any) -> None:
        # Leases go on until the pool has stopped too: running jobs finish in a warm shutdown.
        self._clock.stop()

    terminate = stop


@inspect_command()  # type: ignore[untyped-decorator]
def stats(state: Any, **_: Any) -> dict[str, Any]:
    """Celery's own `stats`, without the parts in which it shows Sentinel's passwords to Flower."""
    report: dict[str, Any] = state.consumer.controller.stats()
    for key in ("alternates", "transport_options"):
        report["broker"].pop(key, None)
    return report


def build(settings: Settings) -> App:
    logs.configure(settings.log_level)
    app = App(
        settings,
        include=[f"fleetcrew.tasks.{kind}" for kind in kinds.NAMES],
        worker_consumer=f"{__package__}.consumer:Consumer",
        worker_proc_alive_timeout=_CHILD_START_SECONDS,
    )
    app.steps["worker"].add(_Background)
    transport.install(app.leases)
    customizations.configured(settings)  # a broken file stops the start
    has_live_clusters = any(not cluster.snapshot for cluster in Fleet.of(settings))

    def before_fork(**_: Any) -> None:
        if has_live_clusters:  # a second or more, which every child would otherwise pay
            importlib.import_module("fleetcrew.clusters.credentials")

    # With any receiver here, Celery leaves the logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_process_init.connect(
        lambda **_: pool.shared(settings.lua_pool_size).warm(), weak=False
    )
    signals.worker_init.connect(before_fork, weak=False)
    signals.worker_shutdown.connect(lambda **_: app.leases.stop(), weak=False)
    return app


def serve(settings: Settings, queues: Sequence[str], concurrency: int | None) -> int:
    """Run a worker until it is stopped, and give its exit code."""
    worker = build(settings).Worker(
        hostname=f"fleetcrew-{os.getpid()}@{socket.gethostname()}",
        queues=list(queues),
        concurrency=concurrency,
        pool_cls="prefork",
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
