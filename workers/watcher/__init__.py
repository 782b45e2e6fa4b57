"""`fleetcrew watcher`: follows its share of the fleet, and keeps the mirror.

The main thread renews the leases. Each watched type of each cluster has a `Follower` with a thread
of its own. One more thread publishes what they have gathered, and queues the jobs that are due.
"""

import contextlib
import os
import secrets
import signal
import socket
import threading
from collections.abc import Hashable, Iterable

import redis
import structlog

from fleetcrew import logs
from fleetcrew.clusters import kubeconfig
from fleetcrew.clusters.fleet import Fleet
from fleetcrew.errors import JobError
from fleetcrew.queue import connection, liveness
from fleetcrew.settings.reloading import Reloader
from fleetcrew.state.mirror import leases

from .followed import FollowedCluster

_PUBLISH_SECONDS = 0.2
_LONGEST_RENEWAL_SECONDS = 1

log = structlog.get_logger(__name__)


class Watcher:
    def __init__(self, reloader: Reloader) -> None:
        self._reloader, self._client = reloader, connection.connect(reloader.current)
        self._name = f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(4)}"
        self._followed: dict[Hashable, FollowedCluster] = {}
        self._fleet: list[str] = []
        self.stopping = threading.Event()

    def run(self) -> None:
        threading.Thread(target=self._publish, name="publisher", daemon=True).start()
        pause = min(self._reloader.current.lease_seconds / 4, _LONGEST_RENEWAL_SECONDS)
        log.info("watcher.started", watcher=self._name)
        while not self.stopping.is_set():
            try:
                self._renew()
            except redis.RedisError as error:
                log.warning("redis.retrying", cause=connection.described(error))
            except JobError as error:
                log.error("watcher.refused", cause=str(error))
                self._stop_all_but(())
            self.stopping.wait(pause)
        with contextlib.suppress(redis.RedisError, JobError):
            leases.leave(self._client, self._name, self._fleet)

    def _renew(self) -> None:
        settings = self._reloader.current
        fleet = [cluster for cluster in Fleet.of(settings) if not cluster.snapshot]
        self._fleet = [cluster.name for cluster in fleet]
        names = leases.renew(self._client, self._name, self._fleet, settings.lease_seconds)
        held = {cluster.access: cluster for cluster in fleet if cluster.name in names}
        self._stop_all_but(held)
        for access, cluster in held.items():
            if access not in self._followed:
                followed = FollowedCluster(self._client, self._name, cluster, settings)
                self._followed[access] = followed
            self._followed[access].cluster, self._followed[access].settings = cluster, settings
        liveness.show(settings, liveness.WATCHER)

    def _stop_all_but(self, kept: Iterable[Hashable]) -> None:
        for access in self._followed.keys() - kept:
            self._followed.pop(access).stop()

    def _publish(self) -> None:
        while not self.stopping.wait(_PUBLISH_SECONDS):
            for followed in list(self._followed.values()):
                try:
                    followed.publish()
                except Exception:  # the other clusters must outlive a bug
                    log.exception("watcher.crashed", cluster=followed.cluster.name)


def serve(reloader: Reloader) -> None:
    """Until a stop signal comes."""
    logs.configure(reloader.current.log_level)
    watcher = Watcher(reloader)
    reloader.follow(kubeconfig.keep_last_good)
    reloader.start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: watcher.stopping.set())
    watcher.run()
