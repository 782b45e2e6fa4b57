"""The pods that a file of ordinary manifests stands for."""

from typing import Any

from fleetcrew.cli import terminal
from fleetcrew.errors import invalid
from fleetcrew.kube import snapshot, workloads
from fleetcrew.kube.fields import Fields

_MAX_REPLICAS = 100_000


def only_pod(documents: list[Any]) -> dict[str, Any]:
    """A Pod, or the template of a built-in workload."""
    manifests = map(Fields, snapshot.of_documents(documents))
    found = [each for each in manifests if workloads.is_built_in(each)]
    if len(found) != 1:
        raise invalid(f"holds {len(found)} pods or workloads; give one")
    return workloads.pod_template(found[0]).raw


def as_pods(documents: list[Any], namespace: str | None) -> list[dict[str, Any]]:
    """The manifests, with each workload that has replicas replaced by that many pods."""
    objects = []
    for manifest in map(Fields, snapshot.of_documents(documents)):
        if namespace:
            manifest.raw["metadata"] = manifest.at("metadata").raw | {"namespace": namespace}
        is_workload = workloads.is_built_in(manifest)
        is_replicated = is_workload and manifest.text("kind") not in ("Pod", "DaemonSet")
        objects += _replicas(manifest) if is_replicated else [manifest.raw]
    return objects


def _replicas(workload: Fields) -> list[dict[str, Any]]:
    *to_spec, template, _ = workloads.POD_SPEC_PATHS[workloads.type_of(workload)]
    spec, named = workload.at(*to_spec), workload.at("metadata")
    kind = workload.text("kind")
    count = workloads.count(kind, spec, absent=1)
    if not 0 <= count <= _MAX_REPLICAS:
        raise invalid(f"{spec.path}.{workloads.count_key(kind)}: use 0 to {_MAX_REPLICAS:,}")
    if spec.each("volumeClaimTemplates"):
        terminal.complain(f"warning: the volumeClaimTemplates of {named.text('name')} are left out")
    pod, prefix = spec.at(template), f"{kind.lower()}-{named.text('name')}"
    metadata = pod.at("metadata").raw | {"namespace": named.text("namespace")}
    return [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": metadata | {"name": f"{prefix}-{n}"},
            "spec": pod.at("spec").raw,
        }
        for n in range(count)
    ]
