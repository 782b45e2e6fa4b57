"""The topology objects of a live cluster: watched by a process, or read afresh for one node."""

import functools
import time

from fleetcrew.clusters.live import LiveCluster
from fleetcrew.clusters.watch import WatchedCopy
from fleetcrew.jobs.hints import published
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.settings import Cluster

_SYNC_SECONDS = 5

_copies: dict[str, list[WatchedCopy[Topology]]] = {}


def watched(cluster: Cluster, timeout_seconds: float) -> dict[str, Topology]:
    """The copies start at a process's first call for the cluster."""
    if cluster.name not in _copies:
        _copies[cluster.name] = [
            WatchedCopy(
                cluster, timeout_seconds, api_type, functools.partial(published.read, api_type)
            )
            for api_type in published.TYPES
        ]
    deadline, topologies = time.monotonic() + _SYNC_SECONDS, dict[str, Topology]()
    for copy in _copies[cluster.name]:
        topologies = copy.current(deadline) | topologies
    return topologies


def fresh(cluster: LiveCluster, node: str) -> Topology | None:
    for api_type in filter(cluster.serves, published.TYPES):
        item = cluster.get(api_type, "", node)
        if item and (topology := published.read(api_type, item)):
            return topology
    return None
