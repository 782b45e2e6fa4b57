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
    """It follows its list of nodes, which may grow, as long as it is told of each change."""

    def __init__(self, nodes: Sequence[NodeInfo], classes: Sequence[EquivalenceClass]) -> None:
        self._nodes = nodes
        self.resources = sorted({name for pods in classes for name in pods.request})
        self.need = {pods: self._vectors([pods.request], 2 * _LARGEST)[0] for pods in classes}
        # By column, since one resource of all nodes is compared at a time.
        self._room = np.asfortranarray(self.rooms_of(nodes))
        self._stale: set[int] = set()
        self.closed: set[int] = set()
        """The nodes that take no pod, whatever it tolerates. Here they have no room."""
        self._fixed: dict[Hashable, tuple[Flags, Counter[Obstacle]]] = {}
        self._domains: dict[frozenset[str], tuple[Vector, dict[Hashable, int]]] = {}

    def rooms_of(self, nodes: Sequence[NodeInfo]) -> Vector:
        return self._vectors([node.room for node in nodes], _LARGEST)

    @property
    def room(self) -> Vector:
        if added := self._nodes[len(self._room) :]:
            self._room = np.asfortranarray(np.concatenate([self._room, self.rooms_of(added)]))
        if stale := [index for index in self._stale if index < len(self._nodes)]:
            self._room[stale] = self.rooms_of([self._nodes[index] for index in stale])
            self._room[[index for index in stale if index in self.closed]] = 0
        self._stale.clear()
        return self._room

    def refresh(self, index: int) -> None:
        self._stale.add(index)

    def shorten(self) -> None:
        """Forget the nodes that have been taken off the end of the list."""
        count = len(self._nodes)
        self._room = self._room[:count]
        self._fixed = {key: (each[:count], found) for key, (each, found) in self._fixed.items()}
        self._domains = {key: (each[:count], known) for key, (each, known) in self._domains.items()}

    def admitting(self, pods: EquivalenceClass) -> Flags:
        """The nodes that would take one of the pods if they were empty."""
        return self._judged(pods)[0]

    def holding(self, pods: EquivalenceClass) -> Vector:
        """The nodes that admit a pod and have its resources."""
        holds = self.admitting(pods).copy()
        for free, need in zip(self.room.T, self.need[pods].tolist(), strict=True):
            if need:
                holds &= free >= need
        return np.flatnonzero(holds)

    def with_room(self, pods: EquivalenceClass) -> list[list[int]]:
        return self.by_domain(pods, self.holding(pods))

    def by_domain(self, pods: EquivalenceClass, indexes: Vector) -> list[list[int]]:
        """Grouped by the domains of the class's rules, each in the given order."""
        if not (keys := frozenset(rule.key for rule in pods.rules.by_domain)):
            return [indexes.tolist()] if len(indexes) else []
        domains = self._domains_by(keys)[indexes]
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
        admitting, counts = self._fixed.get(pods.placement) or (np.zeros(0, bool), Counter())
        if added := self._nodes[len(admitting) :]:
            found = [filters.first_obstacle(filters.FIXED, pods, node) for node in added]
            admitting = np.append(admitting, [obstacle is None for obstacle in found])
            counts = counts + Counter(filter(None, found))
            self._fixed[pods.placement] = admitting, counts
        return admitting, counts

    def _domains_by(self, keys: frozenset[str]) -> Vector:
        domains, known = self._domains.get(keys) or (np.zeros(0, np.int64), {})
        if added := self._nodes[len(domains) :]:
            values = (tuple(map(node.labels.get, sorted(keys))) for node in added)
            domains = np.append(domains, [known.setdefault(each, len(known)) for each in values])
            self._domains[keys] = domains, known
        return domains

    def _vectors(self, amounts: Sequence[Mapping[str, int]], largest: int) -> Vector:
        rows = [
            [min(max(each.get(name, 0), 0), largest) for name in self.resources] for each in amounts
        ]
        return np.array(rows, dtype=np.int64).reshape(len(rows), len(self.resources))
