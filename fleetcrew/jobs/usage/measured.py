"""The CPU and memory that nodes and pods were measured to use."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fleetcrew.errors import invalid, quoted
from fleetcrew.jobs.evict.samples import KoordinatorMetric, NodeMetrics, PodMetrics
from fleetcrew.kube import quantity, resources
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.values import DEFAULT_NAMESPACE

Key = str | tuple[str, str]
"""A node's name, or a pod's namespace and name."""
Used = dict[str, int]
"""In nanos, since rounding each idle container up to a millicore would inflate a sum."""


@dataclass(frozen=True)
class Measured:
    samples: Mapping[Key, Used] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def of_nodes(listed: Iterable[NodeMetrics]) -> dict[Key, Used]:
    return {item.name: _sum([item.usage]) for item in listed}


def of_pods(listed: Iterable[PodMetrics]) -> dict[Key, Used]:
    return {(item.namespace, item.name): _sum(c.usage for c in item.containers) for item in listed}


def of_koordinator(listed: Iterable[KoordinatorMetric]) -> dict[Key, Used]:
    samples: dict[Key, Used] = {}
    for item in listed:
        samples[item.name] = _sum([item.status.node_metric.node_usage.resources])
        for pod in item.status.pods_metric:
            samples[pod.namespace or DEFAULT_NAMESPACE, pod.name] = _sum([pod.pod_usage.resources])
    return samples


def _sum(parts: Iterable[ResourceList]) -> Used:
    total: Used = {}
    for part in parts:
        for name in ("cpu", "memory"):
            if part.get(name) is None:
                continue
            if (nanos := quantity.parse(part[name]).nanos) < 0:
                raise invalid(f"{name}: {quoted(part[name])} is negative")
            total[name] = total.get(name, 0) + nanos
    return total


def written(used: Used) -> dict[str, str] | None:
    """A zero stays, since it was measured."""
    return {
        name: str(resources.as_quantity(name, resources.to_units(name, nanos)))
        for name, nanos in sorted(used.items())
    } or None
