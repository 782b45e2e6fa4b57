"""The workload in a file of ordinary manifests."""

from collections.abc import Iterator
from typing import Any

from fleetcrew.errors import invalid, quoted
from fleetcrew.kube import snapshot, workloads

Manifest = dict[str, Any]

# These are on every node, so they never keep a pod off one.
_NODE_LOCAL_VOLUMES = {"configMap", "downwardAPI", "emptyDir", "hostPath", "projected", "secret"}


def title(manifest: Manifest) -> str:
    name = workloads.mapping_at(manifest, "metadata").get("name")
    return f"{manifest['kind']} {name}" if name else manifest["kind"]


def only_workload(documents: list[Any]) -> Manifest:
    """Services, ConfigMaps and the like may stand beside it."""
    manifests = [entry.whole() for entry in snapshot.flatten(documents, "documents")]
    found = [
        m for m in manifests if (str(m.get("apiVersion")), m["kind"]) in workloads.POD_SPEC_PATHS
    ]
    if not found:
        kinds = ", ".join(f"{version} {kind}" for version, kind in workloads.POD_SPEC_PATHS)
        raise invalid(f"holds no workload; give one of: {kinds}")
    if len(found) > 1:
        titles = quoted([title(manifest) for manifest in found])
        raise invalid(f"holds {len(found)} workloads, {titles}; ask about one at a time")
    if not workloads.pod_spec(found[0]).get("containers"):
        raise invalid(f"{title(found[0])} has no containers; check its indentation")
    return found[0]


def _mappings(listed: object) -> list[Manifest]:
    return (
        [entry for entry in listed if isinstance(entry, dict)] if isinstance(listed, list) else []
    )


def unmodelled(workload: Manifest) -> Iterator[str]:
    """What the workload uses that can keep a replica off a node, and that `estimate` leaves out."""
    spec = workloads.pod_spec(workload)
    affinity = workloads.mapping_at(spec, "affinity")
    if affinity.get("podAffinity") or affinity.get("podAntiAffinity"):
        yield "inter-pod affinity"
    if spec.get("topologySpreadConstraints"):
        yield "topology spread"
    containers = _mappings(spec.get("containers")) + _mappings(spec.get("initContainers"))
    ports = [port for container in containers for port in _mappings(container.get("ports"))]
    if any(port.get("hostPort") or spec.get("hostNetwork") for port in ports):
        yield "host ports"
    sources = {key for volume in _mappings(spec.get("volumes")) for key in volume if key != "name"}
    claims = workloads.mapping_at(workload, "spec").get("volumeClaimTemplates")
    if claims or sources - _NODE_LOCAL_VOLUMES:
        yield "volumes"
    if spec.get("resourceClaims"):
        yield "dynamic resource claims"
