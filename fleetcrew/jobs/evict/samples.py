"""Memory samples, and the Kubernetes objects that carry them."""

from collections.abc import Iterable, Mapping

from fleetcrew.errors import JobError, invalid, placed, quoted, within
from fleetcrew.jobs.evict import objects
from fleetcrew.jobs.evict.objects import PodKey
from fleetcrew.kube import times
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.values import DEFAULT_NAMESPACE, ApiType, Object, Value

NODE_METRICS = ApiType("metrics.k8s.io", "v1beta1", "NodeMetrics", "nodes", namespaced=False)
POD_METRICS = ApiType("metrics.k8s.io", "v1beta1", "PodMetrics", "pods", namespaced=True)
KOORDINATOR = ApiType(
    "slo.koordinator.sh", "v1alpha1", "NodeMetric", "nodemetrics", namespaced=False
)

CLOCK_SKEW_SECONDS = 60
"""How far ahead of ours the clock that stamps a sample may be."""
# Koordinator's default for `aggregateDurationSeconds`.
_KOORDINATOR_MEAN_SECONDS = 300


class Sample(Value, frozen=True):
    memory_bytes: int | None
    time: float | None
    window_seconds: float = 0
    """It was collected within this long before its time."""
    is_mean: bool = False

    def may_include(self, evicted_at: float, leaving_seconds: float) -> bool:
        """Whether a pod that took this long to leave can have a part in it."""
        if self.is_mean:
            return (self.time or 0) < evicted_at + leaving_seconds + self.window_seconds
        # metrics-server reads memory at the window's end, but an adapter may give an older value.
        return (self.time or 0) < evicted_at + max(leaving_seconds, self.window_seconds)

    def is_stale(self, now: float | None, expiration_seconds: int) -> bool:
        if self.time is None or now is None:
            return True
        return now - self.time >= expiration_seconds or self.time - now > CLOCK_SKEW_SECONDS


PodSamples = Mapping[PodKey, Sample]


def _used(usage: ResourceList) -> int | None:
    if (used := objects.memory_bytes(usage)) is not None and used < 0:
        raise invalid(f"memory: {quoted(usage['memory'])} is negative")
    return used


class _Usage(Value, frozen=True):
    usage: ResourceList = {}


class NodeMetrics(Object, frozen=True):
    timestamp: str = ""
    window: str = ""
    usage: ResourceList = {}


class PodMetrics(Object, frozen=True):
    timestamp: str = ""
    containers: tuple[_Usage, ...] = ()


def of_nodes(listed: Iterable[NodeMetrics]) -> dict[str, Sample]:
    samples = {}
    for item in listed:
        with within(f"NodeMetrics {quoted(item.name)}"):
            time, window = (
                objects.optional_time(item.timestamp),
                times.duration_seconds(item.window),
            )
            samples[item.name] = Sample(_used(item.usage), time, window or 0)
    return samples


def of_pods(listed: Iterable[PodMetrics]) -> dict[PodKey, Sample]:
    samples = {}
    for item in listed:
        try:
            used = sum(_used(container.usage) or 0 for container in item.containers)
            samples[item.namespace, item.name] = Sample(used, objects.optional_time(item.timestamp))
        except JobError as error:
            raise placed(error, f"PodMetrics {quoted(item.name)}") from None
    return samples


class _Measured(Value, frozen=True):
    resources: ResourceList = {}


class _OfNode(Value, frozen=True):
    node_usage: _Measured = _Measured()


class _OfPod(Value, frozen=True):
    namespace: str = ""
    name: str = ""
    pod_usage: _Measured = _Measured()


class _KoordinatorStatus(Value, frozen=True):
    update_time: str = ""
    node_metric: _OfNode = _OfNode()
    pods_metric: tuple[_OfPod, ...] = ()


class _CollectPolicy(Value, frozen=True):
    aggregate_duration_seconds: int = 0


class _KoordinatorSpec(Value, frozen=True):
    metric_collect_policy: _CollectPolicy = _CollectPolicy()


class KoordinatorMetric(Object, frozen=True):
    spec: _KoordinatorSpec = _KoordinatorSpec()
    status: _KoordinatorStatus = _KoordinatorStatus()


def of_koordinator(listed: Iterable[KoordinatorMetric]) -> dict[str, tuple[Sample, PodSamples]]:
    samples: dict[str, tuple[Sample, PodSamples]] = {}
    for item in listed:
        with within(f"NodeMetric {quoted(item.name)}"):
            time = objects.optional_time(item.status.update_time)
            pods = {
                (pod.namespace or DEFAULT_NAMESPACE, pod.name): Sample(
                    _used(pod.pod_usage.resources), time
                )
                for pod in item.status.pods_metric
            }
            used = _used(item.status.node_metric.node_usage.resources)
            window = item.spec.metric_collect_policy.aggregate_duration_seconds
            mean = Sample(used, time, max(window, 0) or _KOORDINATOR_MEAN_SECONDS, is_mean=True)
            samples[item.name] = mean, pods
    return samples
