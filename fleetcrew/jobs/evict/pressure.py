"""Whether a node needs relief, judged before any of its pods is looked at."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from fleetcrew.errors import quoted, within
from fleetcrew.jobs.evict import objects
from fleetcrew.jobs.evict.objects import Thresholds
from fleetcrew.jobs.evict.past import Past
from fleetcrew.jobs.evict.request import BEST_EFFORT, OPTED_IN, EvictRequest
from fleetcrew.jobs.evict.samples import Sample
from fleetcrew.model.node import Node

T = TypeVar("T")

_DEFAULT_THRESHOLD_PERCENT = 70
_DEFAULT_GAP_PERCENT = 2


class NodePolicy(NamedTuple):
    is_enabled: bool
    threshold: int
    lower: int
    priority_threshold: int | None
    takes_kubernetes_class: bool
    """Whether a pod without Koordinator's label can be best-effort."""


class Figures(NamedTuple):
    capacity_bytes: int
    used_bytes: int
    usage_percent: int
    threshold_percent: int
    lower_percent: int

    @property
    def bytes_to_release(self) -> int:
        return self.capacity_bytes * (self.usage_percent - self.lower_percent) // 100

    def __str__(self) -> str:
        return f"{self.usage_percent}% of memory used, threshold {self.threshold_percent}%"


@dataclass(frozen=True)
class Pressure:
    node: str
    outcome: str | None
    """None if pods must go, and so the outcome depends on them."""
    message: str
    figures: Figures | None = None

    def ended(self, outcome: str, message: str) -> "Pressure":
        return replace(self, outcome=outcome, message=message)


def _first(*choices: T | None, otherwise: T) -> T:
    return next((choice for choice in choices if choice is not None), otherwise)


def policy_of(request: EvictRequest, slo: Thresholds | None) -> NodePolicy:
    asked, kept = request.policy, slo or Thresholds()
    threshold = _first(
        asked.memory_evict_threshold_percent,
        kept.memory_evict_threshold_percent,
        otherwise=_DEFAULT_THRESHOLD_PERCENT,
    )
    lower = (asked.memory_evict_lower_percent, kept.memory_evict_lower_percent)
    priority = (asked.evict_enabled_priority_threshold, kept.evict_enabled_priority_threshold)
    return NodePolicy(
        is_enabled=_first(asked.enable, kept.enable, otherwise=False),
        threshold=threshold,
        lower=_first(*lower, otherwise=threshold - _DEFAULT_GAP_PERCENT),
        priority_threshold=_first(*priority, otherwise=None),
        takes_kubernetes_class=request.best_effort == "QoSClass"
        or (request.best_effort == "Auto" and slo is None),
    )


def assess(
    request: EvictRequest,
    node: Node,
    policy: NodePolicy,
    sample: Sample | None,
    past: Past,
    now: float | None,
) -> Pressure:
    capacity = _capacity_bytes(node)
    last = past.last_evict_time
    if last is not None and now is not None and now < last + request.memory_evict_cool_time_seconds:
        return Pressure(node.name, "Cooling", "the last eviction here was too recent")
    if obstacle := _in_policy(request, policy) or _in_node(node, capacity):
        return Pressure(node.name, *obstacle)
    if sample is None or sample.memory_bytes is None:
        return Pressure(node.name, "NoNodeMetrics", "the node has no memory sample")
    if sample.is_stale(now, request.node_metric_expiration_seconds):
        return Pressure(
            node.name, "StaleMetrics", "its sample is too old, undated or in the future"
        )
    used = sample.memory_bytes
    figures = Figures(capacity, used, used * 100 // capacity, policy.threshold, policy.lower)
    pressure = Pressure(node.name, None, str(figures), figures)
    if figures.usage_percent < policy.threshold:
        return pressure.ended("BelowThreshold", pressure.message)
    if last is not None and (sample.time or 0) <= last:
        return pressure.ended(
            "MetricsPredateEviction", "its sample is from before the last eviction"
        )
    return pressure


def headroom_bytes(
    request: EvictRequest, node: Node, policy: NodePolicy, sample: Sample | None, now: float | None
) -> int:
    """What the node can gain and stay under its threshold. Negative if it is hot, or unknown."""
    expiration_seconds = request.node_metric_expiration_seconds
    if sample is None or sample.memory_bytes is None or sample.is_stale(now, expiration_seconds):
        return -1
    return (_capacity_bytes(node) * policy.threshold - 1) // 100 - sample.memory_bytes


def _capacity_bytes(node: Node) -> int:
    with within(f"Node {quoted(node.name)}: status.capacity"):
        return objects.memory_bytes(node.status.capacity) or 0


def _in_policy(request: EvictRequest, policy: NodePolicy) -> tuple[str, str] | None:
    if not (policy.is_enabled and request.features):
        return "Disabled", "eviction needs `policy.enable: true` and at least one feature"
    if policy.threshold < 0 or policy.lower >= policy.threshold:
        return (
            "InvalidPolicy",
            f"threshold {policy.threshold}% must be 0 or more, and above {policy.lower}%",
        )
    if BEST_EFFORT not in request.features and policy.priority_threshold is None:
        return "InvalidPolicy", f"{OPTED_IN} alone needs `policy.evictEnabledPriorityThreshold`"
    return None


def _in_node(node: Node, capacity: int) -> tuple[str, str] | None:
    if capacity <= 0:
        return "NoCapacity", "the node reports no memory capacity"
    if node.is_down:
        return "NodeNotReady", "no kubelet would act on an eviction"
    return None
