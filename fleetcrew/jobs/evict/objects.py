"""Koordinator's policy object, and the readings that eviction's other objects share."""

from fleetcrew.errors import within
from fleetcrew.kube import quantity, resources, times
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.values import ApiType, Object, Value

NODE_SLO = ApiType("slo.koordinator.sh", "v1alpha1", "NodeSLO", "nodeslos", namespaced=False)

PodKey = tuple[str, str]


def memory_bytes(written: ResourceList) -> int | None:
    if (memory := written.get("memory")) is None:
        return None
    with within("memory"):
        return resources.to_units("memory", quantity.parse(memory).nanos)


def optional_time(text: str) -> float | None:
    return times.parse(text) if text else None


class Thresholds(Value, frozen=True):
    enable: bool | None = None
    memory_evict_threshold_percent: int | None = None
    memory_evict_lower_percent: int | None = None
    evict_enabled_priority_threshold: int | None = None


class _SloSpec(Value, frozen=True, rename={"thresholds": "resourceUsedThresholdWithBE"}):
    thresholds: Thresholds = Thresholds()


class NodeSlo(Object, frozen=True):
    spec: _SloSpec = _SloSpec()
