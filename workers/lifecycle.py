"""A worker from start to stop."""

import importlib
import os
import socket
from collections.abc import Sequence
from typing import Any, ClassVar

from celery import bootsteps, signals
from celery.worker.control import inspect_command

from fleetcrew import logs
from fleetcrew.clusters import kubeconfig, topologies
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.lua import pool
from fleetcrew.queue import transport
from fleetcrew.queue.celery_app import App
from fleetcrew.runs import kinds
from fleetcrew.settings.reloading import Reloader
from fleetcrew.state import price_lists

from .reloading import Follower

# A replacement child may start while the machine is busy; Celery's default of 4 s kills it.
_CHILD_START_SECONDS = 30


class _Background(bootsteps.StartStopStep):  # type: ignore[misc]
    """The parent's threads."""

    requires: ClassVar = {"celery.worker.components:Pool"}

    def start(self, worker: Any) -> None:
        app: App = worker.app
        app.leases.start()
        self._follower = Follower(app)
        self._follower.start()

    def stop(self, worker: Any) -> None:
        # Leases go on until the pool has stopped too: running jobs finish in a warm shutdown.
        self._follower.stop()

    terminate = stop


@inspect_command()  # type: ignore[untyped-decorator]
def stats(state: Any, **_: Any) -> dict[str, Any]:
    """Celery's own `stats`, without the parts in which it shows Sentinel's passwords to Flower."""
    report: dict[str, Any] = state.consumer.controller.stats()
    for key in ("alternates", "transport_options"):
        report["broker"].pop(key, None)
    return report


def build(reloader: Reloader) -> App:
    settings = reloader.current
    logs.configure(settings.log_level)
    app = App(
        reloader,
        include=[f"fleetcrew.tasks.{kind}" for kind in (*kinds.NAMES, price_lists.KIND)],
        worker_consumer=f"{__package__}.consumer:Consumer",
        worker_proc_alive_timeout=_CHILD_START_SECONDS,
    )
    app.steps["worker"].add(_Background)
    transport.install(app.leases)
    has_live_clusters = any(not cluster.snapshot for cluster in Fleet.of(settings))

    def before_fork(**_: Any) -> None:
        reloader.follow(kubeconfig.keep_last_good)
        reloader.follow(topologies.close_unused)
        reloader.start()
        if has_live_clusters:  # a second or more, which every child would otherwise pay
            importlib.import_module("fleetcrew.clusters.credentials")

    # With any receiver here, Celery leaves the logging as it is.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_process_init.connect(
        lambda **_: pool.shared(settings.lua_pool_size).warm(), weak=False
    )
    signals.worker_process_init.connect(lambda **_: reloader.start(), weak=False)
    signals.worker_init.connect(before_fork, weak=False)
    signals.worker_shutdown.connect(lambda **_: app.leases.stop(), weak=False)
    return app


def serve(reloader: Reloader, queues: Sequence[str], concurrency: int | None) -> int:
    """Run a worker until it is stopped, and give its exit code."""
    worker = build(reloader).Worker(
        hostname=f"fleetcrew-{os.getpid()}@{socket.gethostname()}",
        queues=list(queues),
        concurrency=concurrency,
        pool_cls="prefork",
        quiet=True,
    )
    worker.start()
    return int(worker.exitcode or 0)
