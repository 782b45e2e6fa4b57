"""Today's nodes as arrays, so that a class of pods is held against all of them at once."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from fleetcrew.scheduling import filters
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle

Vector = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Eight pebibytes. Beyond this, room is cut and a request fits nowhere, so sums cannot overflow.
_LARGEST = 2**53


def numbered(values: Iterable[Hashable]) -> Vector:
    """Equal values get the same number, in the order in which they first appear."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], dtype=np.int64)


class NodeTable:
    def __init__(self, nodes: Sequence[NodeInfo], classes: Sequence[EquivalenceClass]) -> None:
        self._nodes = nodes
        self.resources = sorted({name for pods in classes for name in pods.request})
        self.need = {pods: self._vectors([pods.request], 2 * _LARGEST)[0] for pods in classes}
        self.room = self.rooms_of(nodes)
        self._fixed: dict[Hashable, tuple[Flags, Counter[Obstacle]]] = {}
        self._domains: dict[frozenset[str], Vector] = {}

    def rooms_of(self, nodes: Sequence[NodeInfo]) -> Vector:
        return self._vectors([node.room for node in nodes], _LARGEST)

    def refresh(self, index: int) -> None:
        self.room[index] = self.rooms_of([self._nodes[index]])[0]

    def admitting(self, pods: EquivalenceClass) -> Flags:
        """The nodes that would take one of the pods if they were empty."""
        return self._judged(pods)[0]

    def with_room(self, pods: EquivalenceClass) -> list[list[int]]:
        """The nodes that admit a pod and have its resources, grouped by its rules' domains."""
        indexes = np.flatnonzero(self.admitting(pods) & (self.room >= self.need[pods]).all(axis=1))
        domains = self._domains_by(frozenset(rule.key for rule in pods.rules.by_domain))[indexes]
        order = np.argsort(domains, kind="stable")
        groups = np.split(indexes[order], np.flatnonzero(np.diff(domains[order])) + 1)
        return [group.tolist() for group in groups if len(group)]

    def obstacles(self, pods: EquivalenceClass) -> Counter[Obstacle]:
        """Of the other nodes, how many each filter removes. A node may lack several resources."""
        admitting, found = self._judged(pods)
        short = (self.room[admitting] < self.need[pods]).sum(axis=0).tolist()
        lacking = zip(self.resources, short, strict=True)
        return found + Counter({room.insufficient([name]): count for name, count in lacking})

    def _judged(self, pods: EquivalenceClass) -> tuple[Flags, Counter[Obstacle]]:
        if pods.placement not in self._fixed:
            found = [filters.first_obstacle(filters.FIXED, pods, node) for node in self._nodes]
            admitting = np.array([obstacle is None for obstacle in found], dtype=bool)
            self._fixed[pods.placement] = admitting, Counter(filter(None, found))
        return self._fixed[pods.placement]

    def _domains_by(self, keys: frozenset[str]) -> Vector:
        if keys not in self._domains:
            self._domains[keys] = numbered(tuple(map(n.labels.get, keys)) for n in self._nodes)
        return self._domains[keys]

    def _vectors(self, amounts: Sequence[Mapping[str, int]], largest: int) -> Vector:
        rows = [
            [min(max(each.get(name, 0), 0), largest) for name in self.resources] for each in amounts
        ]
        return np.array(rows, dtype=np.int64).reshape(len(rows), len(self.resources))
