"""What a Node's labels say of the machine behind it: its cloud, its type and its group."""

from typing import Literal

from fleetcrew.kube import labels, resources
from fleetcrew.model.node import Node

Cloud = Literal["aws", "azure", "gcp"]

_CLOUDS: dict[str, Cloud] = {"aws": "aws", "azure": "azure", "gce": "gcp"}
_SPOT = {
    labels.CAPACITY_TYPE: "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
}
GROUP_LABELS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    labels.POOL,
    "kops.k8s.io/instancegroup",
)
_CONTROL_PLANE = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
_VIRTUAL = {"eks.amazonaws.com/compute-type": "fargate", "type": "virtual-kubelet"}


def cloud(node: Node) -> Cloud | None:
    return _CLOUDS.get(node.spec.provider_id.partition("://")[0])


def region(node: Node) -> str:
    return _label(node, labels.REGION, labels.OLD_REGION)


def zone(node: Node) -> str:
    return _label(node, labels.ZONE, labels.OLD_ZONE)


def instance_type(node: Node) -> str:
    return _label(node, labels.INSTANCE_TYPE, "beta.kubernetes.io/instance-type")


def architecture(node: Node) -> str:
    return _label(node, labels.ARCH, "beta.kubernetes.io/arch") or "amd64"


def capacity_type(node: Node) -> str:
    return "spot" if _has_any(node, _SPOT) else "on-demand"


def group(node: Node, own_label: str | None = None) -> str:
    """`own_label` is the one from the settings."""
    named = _label(node, *filter(None, [own_label]), *GROUP_LABELS)
    return named or instance_type(node) or size(node)


def size(node: Node) -> str:
    """Such as `4cpu-16Gi`. Whole GiB, since machines of one size report slightly different ones."""
    capacity = resources.amounts(node.capacity() or node.allocatable())
    return f"{capacity.get('cpu', 0) / 1000:g}cpu-{round(capacity.get('memory', 0) / 2**30)}Gi"


def is_control_plane(node: Node) -> bool:
    return any(key in node.labels for key in _CONTROL_PLANE)


def is_virtual(node: Node) -> bool:
    """No machine of its size stands behind it."""
    return _has_any(node, _VIRTUAL)


def is_fixed(node: Node) -> bool:
    """Its group never grows or shrinks."""
    return is_control_plane(node) or is_virtual(node)


def _label(node: Node, *keys: str) -> str:
    return next(filter(None, map(node.labels.get, keys)), "")


def _has_any(node: Node, wanted: dict[str, str]) -> bool:
    return any(node.labels.get(key) == value for key, value in wanted.items())
