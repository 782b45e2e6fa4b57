"""Claims, volumes, and what CSI drivers publish."""

from typing import Any

from fleetcrew.errors import quoted, within
from fleetcrew.kube import resources
from fleetcrew.kube.pods import Resources
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.selectors import LabelSelector, NodeAffinity, NodeSelectorTerm, Requirement
from fleetcrew.kube.values import ApiType, FullMetadata, Object, Value

_GROUP = "storage.k8s.io"
CLAIM = ApiType("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", namespaced=True)
VOLUME = ApiType("", "v1", "PersistentVolume", "persistentvolumes", namespaced=False)
STORAGE_CLASS = ApiType(_GROUP, "v1", "StorageClass", "storageclasses", namespaced=False)
CSI_NODE = ApiType(_GROUP, "v1", "CSINode", "csinodes", namespaced=False)
CSI_DRIVER = ApiType(_GROUP, "v1", "CSIDriver", "csidrivers", namespaced=False)
STORAGE_CAPACITY = ApiType(
    _GROUP, "v1", "CSIStorageCapacity", "csistoragecapacities", namespaced=True
)

_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_EBS, _GCE, _AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
_DRIVER_OF_IN_TREE_PROVISIONER = {
    "kubernetes.io/aws-ebs": _EBS,
    "kubernetes.io/gce-pd": _GCE,
    "kubernetes.io/azure-disk": _AZURE,
}


def _bytes(written: object) -> int:
    return resources.to_units("storage", resources.stored("storage", written).nanos)


class _ClaimSpec(Value, frozen=True):
    access_modes: tuple[str, ...] = ()
    storage_class_name: str | None = None
    volume_name: str = ""
    volume_mode: str = "Filesystem"
    selector: LabelSelector | None = None
    resources: Resources = Resources()


class Claim(Object, frozen=True):
    metadata: FullMetadata = FullMetadata()
    spec: _ClaimSpec = _ClaimSpec()

    @property
    def class_name(self) -> str | None:
        """None asks for the default class, and the empty name for no class."""
        older = self.metadata.annotations.get("volume.beta.kubernetes.io/storage-class")
        return self.spec.storage_class_name if older is None else older

    @property
    def size_bytes(self) -> int:
        with within(f"PersistentVolumeClaim {quoted(self.name)}"):
            return _bytes((self.spec.resources.requests or {}).get("storage"))


class _Reach(Value, frozen=True):
    required: NodeAffinity | None = None


class _Csi(Value, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class _Reference(Value, frozen=True):
    namespace: str = ""
    name: str = ""


class _VolumeSpec(Value, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: ResourceList = {}
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    claim_ref: _Reference | None = None
    node_affinity: _Reach = _Reach()
    csi: _Csi | None = None
    aws_elastic_block_store: Any = None
    gce_persistent_disk: Any = None
    azure_disk: Any = None
    local: Any = None
    host_path: Any = None
    nfs: Any = None


class _Phase(Value, frozen=True):
    phase: str = ""


class Volume(Object, frozen=True):
    metadata: FullMetadata = FullMetadata()
    spec: _VolumeSpec = _VolumeSpec()
    status: _Phase = _Phase()

    @property
    def size_bytes(self) -> int:
        with within(f"PersistentVolume {quoted(self.name)}"):
            return _bytes(self.spec.capacity.get("storage"))

    @property
    def driver(self) -> str | None:
        """What attaches it to a node: None if nothing has to, and empty if that is unknown."""
        spec = self.spec
        if spec.csi:
            return spec.csi.driver
        if (spec.local, spec.host_path, spec.nfs) != (None, None, None):
            return None
        in_tree = {
            _EBS: spec.aws_elastic_block_store,
            _GCE: spec.gce_persistent_disk,
            _AZURE: spec.azure_disk,
        }
        return next((driver for driver, source in in_tree.items() if source is not None), "")

    @property
    def handle(self) -> str:
        return (self.spec.csi and self.spec.csi.volume_handle) or self.name


class _Topology(Value, frozen=True):
    match_label_expressions: tuple[Requirement, ...] = ()


class StorageClass(Object, frozen=True):
    metadata: FullMetadata = FullMetadata()
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[_Topology, ...] = ()

    @property
    def is_default(self) -> bool:
        marks = (f"storageclass{beta}.kubernetes.io/is-default-class" for beta in ("", ".beta"))
        return any(self.metadata.annotations.get(mark) == "true" for mark in marks)

    @property
    def waits_for_a_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def driver(self) -> str | None:
        """None if it makes no volumes."""
        if self.provisioner == _NO_PROVISIONER:
            return None
        return _DRIVER_OF_IN_TREE_PROVISIONER.get(self.provisioner, self.provisioner)

    @property
    def node_affinity(self) -> NodeAffinity | None:
        terms = (
            NodeSelectorTerm(
                tuple(Requirement(e.key, "In", e.values) for e in term.match_label_expressions)
            )
            for term in self.allowed_topologies
        )
        return NodeAffinity(tuple(terms)) if self.allowed_topologies else None


class _Count(Value, frozen=True):
    count: int | None = None


class _NodeDriver(Value, frozen=True):
    name: str = ""
    allocatable: _Count = _Count()


class _CsiNodeSpec(Value, frozen=True):
    drivers: tuple[_NodeDriver, ...] = ()


class CsiNode(Object, frozen=True):
    spec: _CsiNodeSpec = _CsiNodeSpec()

    @property
    def limits(self) -> dict[str, int | None]:
        """How many volumes each driver can attach. None is no limit."""
        return {driver.name: driver.allocatable.count for driver in self.spec.drivers}


class _CsiDriverSpec(Value, frozen=True):
    storage_capacity: bool = False
    attach_required: bool = True


class CsiDriver(Object, frozen=True):
    spec: _CsiDriverSpec = _CsiDriverSpec()


class StorageCapacity(Object, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Any = None
    maximum_volume_size: Any = None

    @property
    def largest_volume_bytes(self) -> int:
        largest = self.capacity if self.maximum_volume_size is None else self.maximum_volume_size
        with within(f"CSIStorageCapacity {quoted(self.name)}"):
            return _bytes(largest)
