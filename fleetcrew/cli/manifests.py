"""The workload in a file of ordinary manifests."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fleetcrew.cli import terminal
from fleetcrew.cli.target import Target
from fleetcrew.errors import JobError, invalid, quoted
from fleetcrew.jobs.interpret.customization import CUSTOMIZATION
from fleetcrew.kube import snapshot, workloads
from fleetcrew.kube.fields import Fields
from fleetcrew.runs import customizations

# These are on every node, so they never keep a pod off one.
_NODE_LOCAL_VOLUMES = {"configMap", "downwardAPI", "emptyDir", "hostPath", "projected", "secret"}
_MAX_REPLICAS = 100_000


class Workload(NamedTuple):
    title: str
    manifest: dict[str, Any]
    """With the namespace that the command means."""
    requirements: dict[str, Any]
    unmodelled: list[str]
    """What can keep a replica off a node, and is not in the requirements."""


def only_workload(documents: list[Any], target: Target, source: dict[str, Any]) -> Workload:
    """Services, ConfigMaps and customizations may stand beside it."""
    manifests = map(Fields, snapshot.of_documents(documents))
    scripts = customizations.among([*documents, *source.get("objects", [])])
    explained = (
        _explained(manifest, scripts, target) for manifest in manifests if _may_run(manifest)
    )
    found = [workload for workload in explained if workload]
    if not found:
        kinds = ", ".join(f"{version} {kind}" for version, kind in workloads.POD_SPEC_PATHS)
        raise invalid(
            f"holds no workload; give one of {kinds}, or a kind that a customization explains"
        )
    if len(found) > 1:
        titles = quoted([workload.title for workload in found])
        raise invalid(f"holds {len(found)} workloads, {titles}; ask about one at a time")
    return found[0]


def only_pod(documents: list[Any]) -> dict[str, Any]:
    """A Pod, or the template of a built-in workload."""
    manifests = map(Fields, snapshot.of_documents(documents))
    found = [each for each in manifests if workloads.type_of(each) in workloads.POD_SPEC_PATHS]
    if len(found) != 1:
        raise invalid(f"holds {len(found)} pods or workloads; give one")
    return found[0].at(*workloads.POD_SPEC_PATHS[workloads.type_of(found[0])][:-1]).raw


def as_pods(documents: list[Any], namespace: str | None) -> list[dict[str, Any]]:
    """The manifests, with each workload that has replicas replaced by that many pods."""
    objects = []
    for manifest in map(Fields, snapshot.of_documents(documents)):
        if namespace:
            manifest.raw["metadata"] = manifest.at("metadata").raw | {"namespace": namespace}
        is_workload = workloads.type_of(manifest) in workloads.POD_SPEC_PATHS
        is_replicated = is_workload and manifest.text("kind") not in ("Pod", "DaemonSet")
        objects += _replicas(manifest) if is_replicated else [manifest.raw]
    return objects


def _replicas(workload: Fields) -> list[dict[str, Any]]:
    *to_spec, template, _ = workloads.POD_SPEC_PATHS[workloads.type_of(workload)]
    spec, named = workload.at(*to_spec), workload.at("metadata")
    key = "parallelism" if workload.text("kind") in ("Job", "CronJob") else "replicas"
    count = spec.integer(key) if spec.has(key) else 1
    count = min(count, spec.integer("completions")) if spec.has("completions") else count
    if not 0 <= count <= _MAX_REPLICAS:
        raise invalid(f"{spec.path}.{key}: use 0 to {_MAX_REPLICAS:,}")
    if spec.each("volumeClaimTemplates"):
        terminal.complain(f"warning: the volumeClaimTemplates of {named.text('name')} are left out")
    pod, prefix = spec.at(template), f"{workload.text('kind').lower()}-{named.text('name')}"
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


def _may_run(manifest: Fields) -> bool:
    """Of the core group only workloads are shown to the interpreter, so no Secret is sent."""
    version, kind = workloads.type_of(manifest)
    is_other = "/" in version and kind != CUSTOMIZATION.kind
    return is_other or (version, kind) in workloads.POD_SPEC_PATHS


def _explained(manifest: Fields, scripts: list[dict[str, Any]], target: Target) -> Workload | None:
    title = f"{manifest.text('kind')} {manifest.at('metadata').text('name')}".strip()
    namespace = {"namespace": target.namespace_of(manifest.raw)}
    placed = manifest.raw | {"metadata": manifest.at("metadata").raw | namespace}
    is_built_in = workloads.type_of(manifest) in workloads.POD_SPEC_PATHS
    left_out = list(_unmodelled(manifest)) if is_built_in else []
    if (scripted := _by_script(manifest, scripts, target)) is not None:
        requirements = scripted | namespace if target.namespace else namespace | scripted
        return Workload(title, placed, requirements, left_out)
    if not is_built_in:
        return None
    spec = workloads.pod_spec(manifest)
    if not spec.each("containers"):
        raise invalid(f"{title} has no containers; check its indentation")
    priority = {"priorityClassName": spec.text("priorityClassName")}
    requirements = workloads.pod_requirements(spec) | namespace | priority
    return Workload(title, placed, requirements, left_out)


def _by_script(
    manifest: Fields, scripts: list[dict[str, Any]], target: Target
) -> dict[str, Any] | None:
    request = {"operation": "InterpretReplica", "object": manifest.raw, "customizations": scripts}
    try:
        result = target.run("interpret", request | {"cluster": target.cluster})
    except JobError as error:
        if error.code != "Unsupported":
            raise
        return None
    return result["replicaRequirements"] or {} if result["interpreter"] == "customization" else None


def _unmodelled(workload: Fields) -> Iterator[str]:
    spec = workloads.pod_spec(workload)
    if spec.at("affinity", "podAffinity") or spec.at("affinity", "podAntiAffinity"):
        yield "inter-pod affinity"
    if spec.each("topologySpreadConstraints"):
        yield "topology spread"
    containers = spec.each("containers") + spec.each("initContainers")
    ports = [port for container in containers for port in container.each("ports")]
    if any(port.integer("hostPort") or spec.flag("hostNetwork") for port in ports):
        yield "host ports"
    sources = {key for volume in spec.each("volumes") for key in volume.raw if key != "name"}
    if workload.at("spec").each("volumeClaimTemplates") or sources - _NODE_LOCAL_VOLUMES:
        yield "volumes"
    if spec.each("resourceClaims"):
        yield "dynamic resource claims"
