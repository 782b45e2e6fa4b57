"""The objects that eviction reads."""

from typing import Any

from fleetcrew.errors import within
from fleetcrew.kube import quantity, resources, times
from fleetcrew.kube.nodes import Condition
from fleetcrew.kube.pods import TERMINAL_PHASES, Resources
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.kube.values import ApiType, Metadata, Object, Value

PDB = ApiType("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets", namespaced=True)
NODE_SLO = ApiType("slo.koordinator.sh", "v1alpha1", "NodeSLO", "nodeslos", namespaced=False)

PodKey = tuple[str, str]


def memory_bytes(written: ResourceList) -> int | None:
    if (memory := written.get("memory")) is None:
        return None
    with within("memory"):
        return resources.to_units("memory", quantity.parse(memory).nanos)


def optional_time(text: str) -> float | None:
    return times.parse(text) if text else None


class _Address(Value, frozen=True):
    address: str = ""


class _NodeStatus(Value, frozen=True):
    capacity: ResourceList = {}
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[_Address, ...] = ()


class Node(Object, frozen=True):
    status: _NodeStatus = _NodeStatus()


class Thresholds(Value, frozen=True):
    enable: bool | None = None
    memory_evict_threshold_percent: int | None = None
    memory_evict_lower_percent: int | None = None
    evict_enabled_priority_threshold: int | None = None


class _SloSpec(Value, frozen=True, rename={"thresholds": "resourceUsedThresholdWithBE"}):
    thresholds: Thresholds = Thresholds()


class NodeSlo(Object, frozen=True):
    spec: _SloSpec = _SloSpec()


class _Owner(Value, frozen=True):
    kind: str = ""


class _PodMetadata(Metadata, frozen=True):
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[_Owner, ...] = ()
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    deletion_grace_period_seconds: int = 0


class _Container(Value, frozen=True):
    resources: Resources = Resources()


class _Volume(Value, frozen=True):
    empty_dir: dict[str, Any] | None = None
    host_path: dict[str, Any] | None = None
    persistent_volume_claim: dict[str, Any] | None = None


class _PodSpec(Value, frozen=True):
    node_name: str = ""
    priority: int = 0
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()
    resources: Resources = Resources()
    volumes: tuple[_Volume, ...] = ()
    termination_grace_period_seconds: int = 30


class _PodStatus(Value, frozen=True):
    phase: str = ""
    qos_class: str = ""
    conditions: tuple[Condition, ...] = ()


class Pod(Object, frozen=True):
    metadata: _PodMetadata = _PodMetadata()
    spec: _PodSpec = _PodSpec()
    status: _PodStatus = _PodStatus()

    @property
    def key(self) -> PodKey:
        return self.namespace, self.name

    @property
    def is_terminal(self) -> bool:
        return self.status.phase in TERMINAL_PHASES


class _BudgetMetadata(Metadata, frozen=True):
    generation: int = 0


class _BudgetSpec(Value, frozen=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = ""


class _BudgetStatus(Value, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class DisruptionBudget(Object, frozen=True):
    metadata: _BudgetMetadata = _BudgetMetadata()
    spec: _BudgetSpec = _BudgetSpec()
    status: _BudgetStatus = _BudgetStatus()
