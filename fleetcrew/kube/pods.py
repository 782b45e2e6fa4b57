"""The parts of a pod that decide its size."""

from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.values import ApiType, Value

POD = ApiType("", "v1", "Pod", "pods", namespaced=True)
UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
TERMINAL_PHASES = ("Succeeded", "Failed")


class Resources(Value, frozen=True):
    requests: ResourceList | None = None
    limits: ResourceList | None = None


class Container(Value, frozen=True):
    name: str = ""
    resources: Resources = Resources()
    restart_policy: str = ""


class SizedSpec(Value, frozen=True):
    node_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources = Resources()
    overhead: ResourceList | None = None


class ContainerStatus(Value, frozen=True):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: ResourceList | None = None


class PodCondition(Value, frozen=True):
    type: str = ""
    reason: str = ""


class SizedStatus(Value, frozen=True):
    phase: str = ""
    conditions: tuple[PodCondition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
