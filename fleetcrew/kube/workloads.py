"""The pod template of a built-in workload, and what one replica of it asks for."""

from typing import Any

from fleetcrew.errors import invalid
from fleetcrew.kube import pod_request, resources, values
from fleetcrew.kube.pods import PodSpec
from fleetcrew.kube.values import Value

_TEMPLATED = ("spec", "template", "spec")
POD_SPEC_PATHS = {
    ("v1", "Pod"): ("spec",),
    ("v1", "ReplicationController"): _TEMPLATED,
    ("apps/v1", "Deployment"): _TEMPLATED,
    ("apps/v1", "ReplicaSet"): _TEMPLATED,
    ("apps/v1", "StatefulSet"): _TEMPLATED,
    ("apps/v1", "DaemonSet"): _TEMPLATED,
    ("batch/v1", "Job"): _TEMPLATED,
    ("batch/v1", "CronJob"): ("spec", "jobTemplate", *_TEMPLATED),
}


class _NodeAffinity(Value, frozen=True):
    required_during_scheduling_ignored_during_execution: dict[str, Any] | None = None


class _Affinity(Value, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()


class _PlacedPodSpec(PodSpec, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, Any]] = []
    affinity: _Affinity = _Affinity()


def mapping_at(manifest: dict[str, Any], *path: str) -> dict[str, Any]:
    """The mapping at a path of keys; an absent one is empty."""
    found = manifest
    for depth, key in enumerate(path, 1):
        inner = found.get(key)
        if not isinstance(inner, dict | None):
            raise invalid(f"{'.'.join(path[:depth])}: expected a mapping")
        found = inner or {}
    return found


def pod_spec(workload: dict[str, Any]) -> dict[str, Any]:
    return mapping_at(workload, *POD_SPEC_PATHS[workload["apiVersion"], workload["kind"]])


def pod_requirements(spec: dict[str, Any]) -> dict[str, Any]:
    """A pod spec as Karmada's ReplicaRequirements, without empty parts."""
    pod = values.convert(spec, _PlacedPodSpec)
    claim: dict[str, Any] = {}
    if pod.node_selector:
        claim["nodeSelector"] = pod.node_selector
    if pod.tolerations:
        claim["tolerations"] = pod.tolerations
    required = pod.affinity.node_affinity.required_during_scheduling_ignored_during_execution
    if required is not None:
        claim["hardNodeAffinity"] = required
    request = resources.written(pod_request.effective_request(pod))
    parts = {"resourceRequest": request, "nodeClaim": claim}
    return {name: part for name, part in parts.items() if part}
