from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from fleetcrew.errors import invalid, quoted, within
from fleetcrew.jobs.hints.machine import (
    MAX_NUMA_ID,
    Holding,
    Machine,
    Numa,
    Policy,
    Provider,
    Scope,
    Supply,
    Topology,
)
from fleetcrew.jobs.hints.pod import AskedPod
from fleetcrew.jobs.hints.reservations import Mode, Reserved
from fleetcrew.jobs.request import Request
from fleetcrew.kube import resources
from fleetcrew.kube.resources import ResourceList
from fleetcrew.validation import FromKube, Model, Text, checked

_Id = Annotated[int, Field(ge=0, le=MAX_NUMA_ID)]
_Quantities = Annotated[ResourceList, checked(resources.read)]


class NumaAmounts(Model):
    capacity: Any = None
    allocatable: Any = None
    available: Any = None


class NumaNode(Model):
    id: _Id
    socket: int = 0
    resources: dict[str, NumaAmounts] = {}
    cells: list[_Id] | None = None


class MachineState(Model):
    name: Text
    provider: Provider = "katalyst"
    topology_manager_policy: Policy = "best-effort"
    topology_manager_scope: Scope = "container"
    numa_nodes: Annotated[list[NumaNode], Field(min_length=1)]
    pod_entries: dict[str, dict[str, dict[str, ResourceList]]] = {}
    """By pod uid, container, resource and NUMA id. Already counted in `available`."""
    extra_state: Any = None
    """The content of Katalyst's extra state file."""

    def topology(self) -> Topology:
        ids = {numa.id for numa in self.numa_nodes}
        policy, scope = self.topology_manager_policy, self.topology_manager_scope
        machine = Machine.of(
            self.provider, policy, scope, (_numa(numa, ids) for numa in self.numa_nodes)
        )
        with within("podEntries"):
            records: Any = {
                uid: {
                    container: {name: _record(name, by_id, ids) for name, by_id in held.items()}
                    for container, held in containers.items()
                }
                for uid, containers in self.pod_entries.items()
            }
        return Topology(machine, records=records, extra_state=self.extra_state)


def _numa(given: NumaNode, ids: set[int]) -> Numa:
    with within(f"NUMA node {given.id}"):
        if given.cells is not None and not {given.id} <= set(given.cells) <= ids:
            raise invalid("`cells` must hold its own id, and only ids of the machine")
        supplies = tuple(
            Supply.of(name, vars(amounts)) for name, amounts in given.resources.items()
        )
    return Numa(
        given.id, given.socket, supplies, tuple(sorted({*given.cells})) if given.cells else None
    )


def _record(resource: str, by_id: ResourceList, ids: set[int]) -> dict[int, int]:
    for unknown in by_id.keys() - map(str, ids):
        raise invalid(f"the machine has no NUMA node {quoted(unknown)}")
    return {
        int(numa): resources.to_units(resource, q.nanos)
        for numa, q in resources.read(by_id).items()
    }


class Allocation(Model):
    id: _Id
    resources: _Quantities = {}
    cells: list[_Id] = []

    def holding(self) -> Holding:
        return Holding(
            self.id, tuple(resources.amounts_of(self.resources).items()), tuple(self.cells)
        )


class Reservation(Model):
    node_name: Text
    pod_uid: Text
    allocations: list[Allocation]
    initialized_allocations: list[Allocation] | None = None
    """Replaces `allocations` once the pod is on the node and initialized."""

    def holdings(self) -> tuple[Holding, ...]:
        return tuple(each.holding() for each in self.allocations)

    def reserved(self) -> Reserved:
        given = self.initialized_allocations
        left = None if given is None else tuple(each.holding() for each in given)
        return Reserved(self.pod_uid, self.holdings(), initialized_holdings=left)


class HintsRequest(Request):
    pod: Annotated[AskedPod, FromKube(refuse_unknown=False)]
    machines: list[Annotated[MachineState, checked(MachineState.topology)]] = []
    """Explicit machine states, which win over a node's topology objects."""
    node_names: list[str] | None = None
    """The nodes to judge, in this order. Default: all that have a machine state."""
    provider: Provider | None = None
    topology_manager_policy: Policy | None = None
    topology_manager_scope: Scope | None = None
    require_topology: bool = False
    """Whether a node without a usable machine state is unfit."""
    max_hints: Annotated[int, Field(ge=0, le=4096)] = 255
    enhancement_default_values: dict[str, str] = {}
    pod_debug_anno_keys: list[str] = []
    shared_cores_numa_binding: bool = Field(False, alias="sharedCoresNUMABinding")
    reservations: list[Reservation] = []
    reservation_mode: Mode = "predicted"
    show_room: bool = False
    """Adds `room` to each node: its NUMA nodes' amounts, less reservations."""

    @pydantic.model_validator(mode="after")
    def _names_each_machine_once(self) -> Self:
        if len({machine.name for machine in self.machines}) < len(self.machines):
            raise ValueError("machines: give each its own `name`")
        return self
