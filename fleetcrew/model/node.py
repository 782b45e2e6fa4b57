"""The one Node."""

import msgspec

from fleetcrew.errors import JobError, placed, quoted
from fleetcrew.kube import resources
from fleetcrew.kube.quantity import Quantity
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import ApiType, Condition, FullMetadata, Object, Value

NODE = ApiType("", "v1", "Node", "nodes", namespaced=False)
NODE_CLAIM = ApiType("karpenter.sh", "v1", "NodeClaim", "nodeclaims", namespaced=False)


class _Address(Value, frozen=True):
    address: str = ""


class _Spec(Value, frozen=True):
    provider_id: str = msgspec.field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Status(Value, frozen=True):
    capacity: ResourceList = {}
    allocatable: ResourceList = {}
    conditions: tuple[Condition, ...] = ()
    addresses: tuple[_Address, ...] = ()
    provider_id: str = msgspec.field(default="", name="providerID")
    """Only of a NodeClaim, which otherwise has a Node's shape."""


class Node(Object, frozen=True):
    metadata: FullMetadata = FullMetadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels

    @property
    def is_ready(self) -> bool:
        return Condition("Ready", "True") in self.status.conditions

    @property
    def is_down(self) -> bool:
        """A node that says nothing, as in a snapshot written by hand, is neither ready nor down."""
        return any(c.type == "Ready" and c.status != "True" for c in self.status.conditions)

    @property
    def is_leaving(self) -> bool:
        return bool(self.metadata.deletion_timestamp)

    def allocatable(self) -> dict[str, Quantity]:
        return self._read("allocatable", self.status.allocatable)

    def capacity(self) -> dict[str, Quantity]:
        return self._read("capacity", self.status.capacity)

    def _read(self, field: str, written: ResourceList) -> dict[str, Quantity]:
        try:
            return resources.read(written)
        except JobError as error:
            raise placed(error, f"Node {quoted(self.name)}: status.{field}") from None
