"""The NUMA nodes of one machine."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from fleetcrew.errors import invalid
from fleetcrew.kube import resources
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.values import Value

MAX_NUMA_ID = 63

Provider = Literal["katalyst", "kubelet"]
Policy = Literal["none", "best-effort", "restricted", "single-numa-node", "numeric"]
Scope = Literal["container", "pod"]

Mask = tuple[int, ...]
"""NUMA ids, ascending."""

Records = Mapping[str, Mapping[int, int]]
"""What one container already has: per resource, per NUMA id."""


class Supply(NamedTuple):
    """One resource on one NUMA node, in scheduler units."""

    resource: str
    capacity: int
    allocatable: int
    available: int

    @classmethod
    def of(cls, resource: str, written: ResourceList, taken: int = 0) -> "Supply":
        units = {
            part: resources.to_units(resource, resources.stored(part, value).nanos)
            for part, value in written.items()
            if value is not None
        }
        allocatable = units.get("allocatable", 0)
        available = max(min(units.get("available", allocatable), allocatable) - taken, 0)
        return cls(resource, max(units.get("capacity", 0), allocatable), allocatable, available)


class Numa(NamedTuple):
    id: int
    socket: object
    supplies: tuple[Supply, ...]
    cells: Mask | None = None
    """The NUMA nodes with which the kubelet has grouped this one's memory."""


class Machine(Value, frozen=True, cache_hash=True):
    """Has no name and is hashable, so that equal machines are judged once."""

    provider: str
    policy: str
    scope: str
    numa_nodes: tuple[Numa, ...]

    @classmethod
    def of(cls, provider: str, policy: str, scope: str, numa_nodes: Iterable[Numa]) -> "Machine":
        ordered = sorted(numa_nodes, key=lambda numa: numa.id)
        ids = {numa.id for numa in ordered}
        if len(ids) < len(ordered) or not all(0 <= each <= MAX_NUMA_ID for each in ids):
            raise invalid(f"NUMA ids must differ, and be from 0 to {MAX_NUMA_ID}")
        tidy = (numa._replace(supplies=tuple(sorted(numa.supplies))) for numa in ordered)
        return cls(provider, policy, scope, tuple(tidy))


class Holding(NamedTuple):
    """What a pod holds on one NUMA node."""

    id: int
    amounts: tuple[tuple[str, int], ...]
    cells: Mask = ()


class Topology(NamedTuple):
    """What is known of one node. Without a machine, `problem` says what is wrong."""

    machine: Machine | None
    problem: str = ""
    records: Mapping[str, Mapping[str | None, Records]] = {}
    """By pod uid, then by container; None is the main container."""
    consumers: frozenset[str] = frozenset()
    """The pod uids that a CustomNodeResource lists."""
    fingerprint: str = ""
    version: str = ""
    extra_state: object = None
    hidden: tuple[Holding, ...] = ()
    """What the node's pods hold, and its NodeResourceTopology does not show."""


class Room:
    """The amounts of one machine, as one judgement changes them."""

    def __init__(self, machine: Machine) -> None:
        self.ids = tuple(numa.id for numa in machine.numa_nodes)
        self.sockets = {numa.id: numa.socket for numa in machine.numa_nodes}
        self.cells = {numa.id: numa.cells for numa in machine.numa_nodes if numa.cells}
        self.capacity: dict[str, dict[int, int]] = {}
        self.allocatable: dict[str, dict[int, int]] = {}
        self.available: dict[str, dict[int, int]] = {}
        for numa in machine.numa_nodes:
            for name, capacity, allocatable, available in numa.supplies:
                if name not in self.capacity:
                    for table in (self.capacity, self.allocatable, self.available):
                        table[name] = dict.fromkeys(self.ids, 0)
                self.capacity[name][numa.id] = capacity
                self.allocatable[name][numa.id] = allocatable
                self.available[name][numa.id] = available

    def is_managed(self, resource: str) -> bool:
        return any(self.allocatable.get(resource, {}).values())

    @property
    def cpu_nodes(self) -> Mask:
        return (
            tuple(numa for numa, amount in self.capacity.get("cpu", {}).items() if amount)
            or self.ids
        )
