from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic
from pydantic import Field, NonNegativeInt, PositiveInt

from fleetcrew.errors import invalid, quoted, within
from fleetcrew.jobs.request import Request
from fleetcrew.kube import times
from fleetcrew.kube.selectors import LabelSelector
from fleetcrew.validation import FromKube, Model, Text, checked

BEST_EFFORT, OPTED_IN = "BEMemoryEvict", "MemoryEvict"

_Feature = Literal[
    "BEMemoryEvict",
    "MemoryEvict",
    "MemoryAllocatableEvict",
    "BECPUEvict",
    "CPUEvict",
    "CPUAllocatableEvict",
]
DefaultProtection = Literal[
    "SystemCriticalPods", "DaemonSetPods", "BarePods", "PodsWithLocalStorage", "PodsWithoutMetrics"
]
_Percent = Annotated[int, Field(ge=0, le=100)]
_Seconds = Annotated[int, Field(ge=0, lt=2**63)]
_Time = Annotated[str, checked(times.parse)]


def _check_times(given: Any) -> None:
    for node, time in given.items() if isinstance(given, dict) else [("", given)]:
        with within(node or "all nodes"):
            if isinstance(time, str):
                times.parse(time)
            elif time is not None:
                raise invalid(f"expected a time, got {quoted(time)}")


class Policy(Model):
    enable: bool | None = None
    memory_evict_threshold_percent: _Percent | None = None
    memory_evict_lower_percent: _Percent | None = None
    evict_enabled_priority_threshold: int | None = None


class Namespaces(Model):
    include: list[str] = []
    exclude: list[str] = []

    def holds(self, namespace: str) -> bool:
        return namespace not in self.exclude and (not self.include or namespace in self.include)


class Protections(Model):
    default_disabled: list[DefaultProtection] = []
    extra_enabled: list[Literal["PodsWithPVC", "PodsWithoutPDB"]] = []


class RecentEviction(Model):
    node: Text
    namespace: Text
    name: Text
    uid: Text
    time: _Time
    memory_bytes: NonNegativeInt
    grace_period_seconds: _Seconds = 30


class EvictRequest(Request):
    merged_with_defaults: ClassVar[tuple[str, ...]] = ("policy",)

    node: Text | None = None
    """A name, an address or address:port. Default: every node."""
    mode: Literal["Plan", "DryRun", "Evict"] = "Plan"
    policy: Policy = Policy.model_construct()
    """Each field wins over the node's NodeSLO."""
    features: list[_Feature] = ["BEMemoryEvict"]
    best_effort: Literal["Auto", "Label", "QoSClass"] = "Auto"
    strategy: Literal["LargestFirst", "LeastDisruption"] = "LargestFirst"
    label_selector: Annotated[LabelSelector, FromKube()] = Field(default_factory=LabelSelector)
    evictable_namespaces: Namespaces = Namespaces.model_construct(exclude=["kube-system"])
    pod_protections: Protections = Protections.model_construct()
    require_landing_place: bool = False
    """Spare a pod unless another node would take it, and stay under the threshold."""
    max_no_of_pods_to_evict_per_node: NonNegativeInt | None = None
    max_no_of_pods_to_evict_per_namespace: NonNegativeInt | None = None
    max_no_of_pods_to_evict_total: NonNegativeInt | None = None
    memory_evict_cool_time_seconds: _Seconds = 4
    node_metric_expiration_seconds: Annotated[PositiveInt, Field(lt=2**63)] = 180
    last_evict_time: Annotated[Any, checked(_check_times)] = None
    """One time for all nodes, or a map from node name to time."""
    recent_evictions: list[RecentEviction] = []
    budget_remaining: NonNegativeInt | None = None
    """For a snapshot only: what is left of the fleet budget."""
    now: _Time | None = None
    """For a snapshot only. Default: the time of its latest sample."""

    @property
    def writes(self) -> bool:
        return self.mode != "Plan"

    @pydantic.model_validator(mode="after")
    def _writes_only_to_a_cluster(self) -> Self:
        if self.writes and self.objects is not None:
            raise ValueError("mode: a snapshot takes only Plan")
        return self
