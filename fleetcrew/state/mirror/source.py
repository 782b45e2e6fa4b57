"""The mirror as a job's source. What it does not hold, or holds stale, is asked of the cluster."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeVar

import redis

from fleetcrew.clusters.live import LiveCluster
from fleetcrew.jobs.hints import published
from fleetcrew.kube import values
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.values import ApiType
from fleetcrew.model import outlines, packed
from fleetcrew.model.node import Node
from fleetcrew.model.node_room import NodeRoom
from fleetcrew.model.outlines import PodOutline
from fleetcrew.model.packed import NODES, PODS, ROOMS, SUMS, TEMPLATES, Table
from fleetcrew.model.pod import Pod
from fleetcrew.model.source import Requested, Source
from fleetcrew.state.mirror import tables

T = TypeVar("T")
R = TypeVar("R")

_BY_NAME = attrgetter("full_name")


class Mirror(Source):
    is_live = True

    def __init__(self, client: redis.Redis, cluster: LiveCluster) -> None:
        self._client, self._cluster = client, cluster
        self._may_lag = True

    def may_lag(self) -> bool:
        return self._is_usable([NODES, PODS])

    def stop_lagging(self) -> None:
        self._may_lag, self.observed_at = False, None

    def reduce(self, listing: Listing[T], reducer: Callable[[Iterable[T]], R]) -> R:
        return self._cluster.reduce(listing, reducer)

    def objects(self, api_type: ApiType, shape: type[T], namespace: str | None = None) -> list[T]:
        if api_type in published.TYPES and (found := self._read(packed.tables_of(api_type)[0])):
            return [values.decode(row, shape) for _, row in sorted(found[0].items())]
        return self._cluster.objects(api_type, shape, namespace)

    def nodes(self) -> Sequence[Node]:
        found = self._read(NODES)
        return packed.nodes(*found) if found else super().nodes()

    def pods(self) -> Sequence[Pod]:
        found = self._read(PODS, TEMPLATES)
        return sorted(packed.pods(*found), key=_BY_NAME) if found else super().pods()

    def pods_on_each(self, nodes: Collection[str]) -> Mapping[str, Sequence[Pod]]:
        are_many = len(nodes) > self._most_nodes_read_singly
        if not (are_many and (found := self._read(PODS, TEMPLATES))):
            return super().pods_on_each(nodes)
        by_node: dict[str, list[Pod]] = {node: [] for node in nodes}
        asked = {name: row for name, row in found[0].items() if name.decode() in by_node}
        for pod in sorted(packed.pods(asked, found[1]), key=_BY_NAME):
            by_node[pod.node].append(pod)
        return by_node

    def nodes_and_pods(self) -> tuple[Sequence[Node], Sequence[Pod]]:
        if found := self._read(NODES, PODS, TEMPLATES):
            return packed.nodes(found[0]), packed.pods(*found[1:])
        return self._cluster.nodes_and_pods()

    def last_nodes_and_pods(self) -> tuple[Sequence[Node], Sequence[Pod]] | None:
        if not (reading := tables.read(self._client, self._cluster.name, (NODES, PODS, TEMPLATES))):
            return None
        nodes, *pods = self._noted(reading)
        return packed.nodes(nodes), packed.pods(*pods)

    def nodes_and_requested(self) -> tuple[Sequence[Node], Requested]:
        if found := self._read(NODES, SUMS):
            return packed.nodes(found[0]), packed.sums(found[1])
        return self._cluster.nodes_and_requested()

    def rooms_and_requested(self) -> tuple[Sequence[NodeRoom], Requested]:
        if found := self._read(ROOMS, SUMS):
            return packed.rooms(found[0]), packed.sums(found[1])
        return self._cluster.rooms_and_requested()

    def nodes_and_outlines(
        self, reducer: Callable[[Iterable[PodOutline]], R]
    ) -> tuple[Sequence[Node], R]:
        if found := self._read(NODES, PODS, TEMPLATES):
            pods = sorted(packed.pods(*found[1:]), key=_BY_NAME)
            return packed.nodes(found[0]), reducer(map(outlines.of_pod, pods))
        return self._cluster.nodes_and_outlines(reducer)

    def _read(self, *names: str) -> list[Table] | None:
        if not self._is_usable(names):  # before megabytes are fetched
            return None
        reading = tables.read(self._client, self._cluster.name, names)
        return self._noted(reading) if reading and reading.standing.is_fresh else None

    def _is_usable(self, names: Sequence[str]) -> bool:
        found = self._may_lag and tables.standing(self._client, self._cluster.name, names)
        return bool(found and found.is_fresh)

    def _noted(self, reading: tables.Reading) -> list[Table]:
        observed_at = reading.standing.observed_at
        self.observed_at = min(self.observed_at or observed_at, observed_at)
        return reading.tables
