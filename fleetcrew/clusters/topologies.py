"""The topology objects of a live cluster: watched by a process, or read afresh for one node."""

import functools
import time
from collections.abc import Hashable

from fleetcrew.clusters.live import LiveCluster
from fleetcrew.clusters.watched_copy import WatchedCopy
from fleetcrew.jobs.hints import published
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.settings import Cluster, Settings

_SYNC_SECONDS = 5

_copies: dict[Hashable, list[WatchedCopy[Topology]]] = {}


def watched(cluster: Cluster, timeout_seconds: float) -> dict[str, Topology]:
    """The copies start at a process's first call for the cluster."""
    if (copies := _copies.get(cluster.access)) is None:
        copies = _copies[cluster.access] = [
            WatchedCopy(
                cluster, timeout_seconds, api_type, functools.partial(published.read, api_type)
            )
            for api_type in published.TYPES
        ]
    deadline, topologies = time.monotonic() + _SYNC_SECONDS, dict[str, Topology]()
    for copy in copies:
        topologies = copy.current(deadline) | topologies
    return topologies


def close(access: Hashable) -> None:
    for copy in _copies.pop(access, ()):
        copy.close()


def close_unused(settings: Settings) -> tuple[()]:
    """A step of a `Reloader`: stop watching clusters that have left, or are reached another way."""
    if settings.clusters is not None:
        for access in set(_copies.copy()) - {cluster.access for cluster in settings.clusters}:
            close(access)
    return ()


def fresh(cluster: LiveCluster, node: str) -> Topology | None:
    for api_type in filter(cluster.serves, published.TYPES):
        item = cluster.get(api_type, "", node)
        if item and (topology := published.read(api_type, item)):
            return topology
    return None
