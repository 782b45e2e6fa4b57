"""The bounds that HorizontalPodAutoscalers and KEDA's ScaledObjects put on replicas."""

from collections.abc import Iterable
from typing import NamedTuple

from fleetcrew.kube.fields import Fields
from fleetcrew.model import installed
from fleetcrew.model.owners import WorkloadName

# Per kind, the keys of its least and its most replicas, each with its default.
_BOUNDS = {
    installed.AUTOSCALER.kind: (("minReplicas", 1), ("maxReplicas", 1)),
    "ScaledObject": (("minReplicaCount", 0), ("maxReplicaCount", 100)),
}
KINDS = tuple(_BOUNDS)


class Bounds(NamedTuple):
    least: int
    most: int


def by_target(manifests: Iterable[Fields]) -> dict[WorkloadName, Bounds]:
    """Of two for one workload, the last counts."""
    found = {}
    for manifest in (each for each in manifests if each.text("kind") in _BOUNDS):
        spec, target = manifest.at("spec"), manifest.at("spec", "scaleTargetRef")
        namespace = installed.name_of(manifest).namespace
        name = WorkloadName(namespace, target.text("kind") or "Deployment", target.text("name"))
        keys = _BOUNDS[manifest.text("kind")]
        least, most = (spec.integer(key) if spec.has(key) else absent for key, absent in keys)
        found[name] = Bounds(least, max(least, most))
    return found
