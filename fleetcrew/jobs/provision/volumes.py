"""What a pod's volumes ask of its node."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fleetcrew.errors import quoted, within
from fleetcrew.jobs.provision import sites
from fleetcrew.jobs.provision.pods import Pod
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.selectors import NodeAffinity, NodeSelectorTerm, Requirement
from fleetcrew.kube.values import ApiType, Metadata, Object, Value

CLAIM = ApiType("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced=True)
VOLUME = ApiType("", "v1", "PersistentVolume", "persistentvolumes", namespaced=False)
STORAGE_CLASS = ApiType("storage.k8s.io", "v1", "StorageClass", "storageclasses", namespaced=False)

_MODELLED = {
    *("name", "persistentVolumeClaim", "ephemeral", "emptyDir", "configMap", "secret"),
    *("projected", "downwardAPI", "hostPath", "nfs", "csi", "image"),
}


class Obstacle(NamedTuple):
    """Why a pod is left out."""

    reason: str
    message: str


class _ClaimMetadata(Metadata, frozen=True):
    deletion_timestamp: str = ""


class _ClaimSpec(Value, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str = ""
    volume_name: str = ""


class Claim(Object, frozen=True):
    metadata: _ClaimMetadata = _ClaimMetadata()
    spec: _ClaimSpec = _ClaimSpec()


class _Reach(Value, frozen=True):
    required: NodeAffinity | None = None


class _VolumeSpec(Value, frozen=True):
    node_affinity: _Reach = _Reach()


class Volume(Object, frozen=True):
    spec: _VolumeSpec = _VolumeSpec()


class _Topology(Value, frozen=True):
    match_label_expressions: tuple[Requirement, ...] = ()


class StorageClass(Object, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[_Topology, ...] = ()

    def reach(self) -> NodeAffinity | None:
        terms = (
            NodeSelectorTerm(
                tuple(Requirement(e.key, "In", e.values) for e in term.match_label_expressions)
            )
            for term in self.allowed_topologies
        )
        return NodeAffinity(tuple(terms)) if self.allowed_topologies else None


def claims_of(pod: Pod) -> list[str]:
    names = set()
    for written in pod.spec.volumes:
        volume = Fields(written, f"Pod {quoted(pod.full_name)}: volumes")
        if volume.has("persistentVolumeClaim"):
            names.add(volume.at("persistentVolumeClaim").text("claimName"))
        elif volume.has("ephemeral"):
            names.add(f"{pod.name}-{volume.text('name')}")
    return sorted(names)


class Storage:
    def __init__(
        self,
        claims: Iterable[Claim],
        volumes: Iterable[Volume],
        classes: Iterable[StorageClass],
        pods: Iterable[Pod],
    ) -> None:
        self._claims = {(claim.namespace, claim.name): claim for claim in claims}
        self._volumes = {volume.name: volume for volume in volumes}
        self._classes = {each.name: each for each in classes}
        self._mounts = Counter((pod.namespace, name) for pod in pods for name in claims_of(pod))

    def reaches(self, pod: Pod, claims: Sequence[str]) -> tuple[NodeAffinity, ...] | Obstacle:
        """The node must match each of these."""
        sources = {
            key for volume in pod.spec.volumes for key, value in volume.items() if value is not None
        }
        if unknown := sorted(sources - _MODELLED):
            return Obstacle(
                "UnsupportedConstraint", f"the volume source {unknown[0]} is not modelled"
            )
        found = {name: self._claims.get((pod.namespace, name)) for name in claims}
        for name, claim in found.items():
            is_exclusive = claim and {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(
                claim.spec.access_modes
            )
            if is_exclusive and self._mounts[pod.namespace, name] > 1:
                return Obstacle("UnsupportedConstraint", f"another pod mounts the claim {name} too")
        reaches = []
        for name, claim in found.items():
            if isinstance(reach := self._reach(claim), str):
                return Obstacle("VolumeUnavailable", f"the claim {name} {reach}")
            if reach:
                reaches.append(reach)
        return tuple(reaches)

    def _reach(self, claim: Claim | None) -> NodeAffinity | str | None:
        """A string says why the claim cannot be used."""
        if claim is None or claim.metadata.deletion_timestamp:
            return "is missing, or is being deleted"
        if claim.spec.volume_name:
            if (volume := self._volumes.get(claim.spec.volume_name)) is None:
                return "is bound to a volume that is missing"
            with within(f"PersistentVolume {quoted(volume.name)}"):
                sites.check_affinity(volume.spec.node_affinity.required)
            return volume.spec.node_affinity.required
        named = self._classes.get(claim.spec.storage_class_name)
        if not named or named.volume_binding_mode != "WaitForFirstConsumer":
            return "is unbound, and has no class with WaitForFirstConsumer"
        if named.provisioner == "kubernetes.io/no-provisioner":
            return "is unbound, and its class makes no volumes"
        return named.reach()
