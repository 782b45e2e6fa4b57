"""Memory samples, and the Kubernetes objects that carry them."""

from collections.abc import Iterable, Mapping

from fleetcrew.errors import JobError, invalid, placed, quoted, within
from fleetcrew.jobs.evict import objects
from fleetcrew.jobs.evict.objects import PodKey
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.values import DEFAULT_NAMESPACE, ApiType, Object, Value

NODE_METRICS = ApiType("metrics.k8s.io", "v1beta1", "NodeMetrics", "nodes", namespaced=False)
POD_METRICS = ApiType("metrics.k8s.io", "v1beta1", "PodMetrics", "pods", namespaced=True)
KOORDINATOR = ApiType(
    "slo.koordinator.sh", "v1alpha1", "NodeMetric", "nodemetrics", namespaced=False
)

_CLOCK_SKEW_SECONDS = 60


class Sample(Value, frozen=True):
    memory_bytes: int | None
    time: float | None

    def is_stale(self, now: float | None, expiration_seconds: int) -> bool:
        if self.time is None or now is None:
            return True
        return now - self.time >= expiration_seconds or self.time - now > _CLOCK_SKEW_SECONDS


PodSamples = Mapping[PodKey, Sample]


def _used(usage: ResourceList) -> int | None:
    if (used := objects.memory_bytes(usage)) is not None and used < 0:
        raise invalid(f"memory: {quoted(usage['memory'])} is negative")
    return used


class _Usage(Value, frozen=True):
    usage: ResourceList = {}


class NodeMetrics(Object, frozen=True):
    timestamp: str = ""
    usage: ResourceList = {}


class PodMetrics(Object, frozen=True):
    timestamp: str = ""
    containers: tuple[_Usage, ...] = ()


def of_nodes(listed: Iterable[NodeMetrics]) -> dict[str, Sample]:
    samples = {}
    for item in listed:
        with within(f"NodeMetrics {quoted(item.name)}"):
            samples[item.name] = Sample(_used(item.usage), objects.optional_time(item.timestamp))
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


class KoordinatorMetric(Object, frozen=True):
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
            samples[item.name] = (
                Sample(_used(item.status.node_metric.node_usage.resources), time),
                pods,
            )
    return samples
