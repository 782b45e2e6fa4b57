"""What can keep a replica off a node, and has no place in its requirements."""

from collections.abc import Iterator

from fleetcrew.kube import workloads
from fleetcrew.kube.fields import Fields

# These are on every node, so they never keep a pod off one.
_NODE_LOCAL_VOLUMES = {"configMap", "downwardAPI", "emptyDir", "hostPath", "projected", "secret"}


def of(workload: Fields) -> Iterator[str]:
    if not workloads.is_built_in(workload):
        return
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
