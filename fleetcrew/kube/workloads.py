"""The pod template of a built-in workload, and what one replica of it asks for."""

from typing import Any

from fleetcrew.errors import within
from fleetcrew.kube import pod_request, resources, values
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.pods import SizedSpec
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


class _PlacedPodSpec(SizedSpec, frozen=True):
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, Any]] = []
    affinity: _Affinity = _Affinity()


def type_of(manifest: Fields) -> tuple[str, str]:
    return manifest.text("apiVersion"), manifest.text("kind")


def is_built_in(manifest: Fields) -> bool:
    return type_of(manifest) in POD_SPEC_PATHS


def pod_template(workload: Fields) -> Fields:
    """A Pod is its own."""
    return workload.at(*POD_SPEC_PATHS[type_of(workload)][:-1])


def controller_spec(workload: Fields) -> Fields:
    """The spec that holds the pod template. A Pod has none."""
    path = POD_SPEC_PATHS[type_of(workload)][:-2]
    return workload.at(*path) if path else Fields({})


def pod_spec(workload: Fields) -> Fields:
    return pod_template(workload).at("spec")


def count_key(kind: str) -> str:
    return "parallelism" if kind in ("Job", "CronJob") else "replicas"


def count(kind: str, spec: Fields, *, absent: int) -> int:
    """How many pods run at once. `spec` is the one that holds the pod template."""
    key = count_key(kind)
    wanted = spec.integer(key) if spec.has(key) else absent
    is_capped = key == "parallelism" and spec.has("completions")
    return min(wanted, spec.integer("completions")) if is_capped else wanted


def pod_requirements(spec: Fields) -> dict[str, Any]:
    """A pod spec as Karmada's ReplicaRequirements, without empty parts."""
    with within(spec.path):
        pod = values.convert(spec.raw, _PlacedPodSpec)
        request = resources.written(pod_request.effective_request(pod))
    claim: dict[str, Any] = {}
    if pod.node_selector:
        claim["nodeSelector"] = pod.node_selector
    if pod.tolerations:
        claim["tolerations"] = pod.tolerations
    required = pod.affinity.node_affinity.required_during_scheduling_ignored_during_execution
    if required is not None:
        claim["hardNodeAffinity"] = required
    parts = {"resourceRequest": request, "nodeClaim": claim}
    return {name: part for name, part in parts.items() if part}
