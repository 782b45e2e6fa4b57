"""Nodes, as far as capacity and placement need them."""

from fleetcrew.errors import JobError, placed, quoted
from fleetcrew.kube import resources
from fleetcrew.kube.quantity import Quantity
from fleetcrew.kube.resources import ResourceList
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import ApiType, Metadata, Object, Value

NODE = ApiType("", "v1", "Node", "nodes", namespaced=False)


class Condition(Value, frozen=True):
    type: str = ""
    status: str = ""


class NodeStatus(Value, frozen=True):
    allocatable: ResourceList = {}
    conditions: tuple[Condition, ...] = ()


class Node(Object, frozen=True):
    status: NodeStatus = NodeStatus()

    @property
    def is_ready(self) -> bool:
        return Condition("Ready", "True") in self.status.conditions

    def allocatable(self) -> dict[str, Quantity]:
        try:
            return resources.read(self.status.allocatable)
        except JobError as error:
            raise placed(error, f"Node {quoted(self.name)}: status.allocatable") from None


class LabelledMetadata(Metadata, frozen=True):
    labels: dict[str, str] = {}


class NodeSpec(Value, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class PlacementNode(Node, frozen=True):
    """A node with what decides whether a pod may run on it."""

    metadata: LabelledMetadata = LabelledMetadata()
    spec: NodeSpec = NodeSpec()
