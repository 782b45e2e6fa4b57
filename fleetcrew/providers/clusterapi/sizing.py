"""A group as an instance type: its machine template, under the cluster autoscaler's annotations."""

from collections.abc import Sequence
from typing import Any

from fleetcrew.errors import invalid
from fleetcrew.kube import resources
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.labels import ARCH, CAPACITY_TYPE, OS, ZONE
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.taints import CLUSTER_API_UNINITIALIZED, UNREGISTERED, Taint
from fleetcrew.model.node import Node
from fleetcrew.planning import catalog
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.providers.clusterapi.group import Group
from fleetcrew.providers.clusterapi.objects import Deployment

_CAPACITY = "capacity.cluster-autoscaler.kubernetes.io/"
_RESOURCES = {
    "cpu": "cpu",
    "memory": "memory",
    "ephemeral-disk": "ephemeral-storage",
    "maxPods": "pods",
}
# Cluster API copies a Machine's labels of these domains to its Node.
_ROLE_DOMAIN = "node-role.kubernetes.io"
_SYNCED_DOMAINS = (".node-restriction.kubernetes.io", ".node.cluster.x-k8s.io")
# Registration lifts these, so they keep no pod away for long.
_PASSING_TAINTS = (UNREGISTERED, CLUSTER_API_UNINITIALIZED)

_RESERVED_MILLICORES = 100
_EVICTION_BYTES = 100 * 2**20  # the kubelet's default threshold for memory
_KERNEL_SHARE = 0.075  # of a machine's nominal memory, which its Node never reports
_DISK_SHARE = 0.15  # the kubelet's default threshold of 10%, and the file system's own needs
_SAME_SIZE_SHARE = 0.85


class _GroupType(InstanceType, frozen=True):
    taints: tuple[Taint, ...] = ()

    @property
    def can_be_resized(self) -> bool:
        return True

    def own_taints(self) -> tuple[Taint, ...]:
        return self.taints


def instance_type(
    group: Group, price: float, template_status: Fields, nodes: Sequence[Node]
) -> InstanceType:
    deployment, system = group.deployment, template_status.at("nodeInfo")
    size, labels = _size(deployment, template_status), _labels(deployment)
    capacity = {"pods": 110} | resources.amounts_of(size)
    if group.is_rolling_out:  # perhaps to another size
        nodes = [node for node in nodes if _is_of_size(node, capacity)]
    seen = nodes[-1].labels if nodes else {}
    offering = catalog.offering(
        price,
        labels.get(ZONE, deployment.template.at("spec").text("failureDomain")),
        labels.get(CAPACITY_TYPE, "on-demand"),
        available=deployment.may_grow and not group.is_halted,
    )
    made = _GroupType(
        name=group.name,
        architecture=labels.get(ARCH) or system.text("architecture") or seen.get(ARCH, ""),
        operating_systems=(
            labels.get(OS) or system.text("operatingSystem") or seen.get(OS, "linux"),
        ),
        resources=size,
        overhead=resources.written(_overhead(capacity, nodes)),
        labels=labels,
        offerings=(offering,),
        taints=_taints(deployment),
    )
    made.check()
    return made


def _noted(deployment: Deployment, key: str) -> str:
    return deployment.annotations.text(_CAPACITY + key).strip()


def _size(deployment: Deployment, template_status: Fields) -> dict[str, Any]:
    size = template_status.at("capacity").raw
    gpu = next((name for name in size if name.endswith("/gpu")), "nvidia.com/gpu")
    names = _RESOURCES | {"gpu-count": _noted(deployment, "gpu-type") or gpu}
    noted = {name: _noted(deployment, key) for key, name in names.items()}
    size = size | {name: text for name, text in noted.items() if text not in ("", "0")}
    if not size.keys() >= {"cpu", "memory"}:
        raise invalid(
            f"annotate {_CAPACITY}cpu and memory, or permit `get` on a template with them"
        )
    return size


def _labels(deployment: Deployment) -> dict[str, str]:
    given = deployment.template.at("metadata", "labels")
    synced = {key: given.text(key) for key in given.raw if _reaches_the_node(key)}
    return synced | dict(_pair(text) for text in _noted(deployment, "labels").split(",") if text)


def _reaches_the_node(label: str) -> bool:
    domain = label.partition("/")[0]
    return domain == _ROLE_DOMAIN or f".{domain}".endswith(_SYNCED_DOMAINS)


def _taints(deployment: Deployment) -> tuple[Taint, ...]:
    lasting = [
        Taint(each.text("key"), each.text("value"), each.text("effect"))
        for each in deployment.template.at("spec").each("taints")
        if each.text("propagation") != "OnInitialization"
    ]
    noted = [_taint(text) for text in _noted(deployment, "taints").split(",") if text]
    merged = {(taint.key, taint.effect): taint for taint in (*lasting, *noted)}
    return tuple(taint for taint in merged.values() if taint.key not in _PASSING_TAINTS)


def _pair(text: str) -> tuple[str, str]:
    key, _, value = text.strip().partition("=")
    return key, value


def _taint(text: str) -> Taint:
    pair, _, effect = text.strip().rpartition(":")
    if not pair:
        raise invalid(f"{_CAPACITY}taints: write each as key=value:Effect")
    return Taint(*_pair(pair), effect)


def _is_of_size(node: Node, capacity: Amounts) -> bool:
    own = resources.amounts(node.capacity())
    has_memory = _SAME_SIZE_SHARE * capacity["memory"] <= own.get("memory", 0) <= capacity["memory"]
    return has_memory and own.get("cpu") == capacity["cpu"]


def _overhead(capacity: Amounts, nodes: Sequence[Node]) -> Amounts:
    """What the smallest Node lacks of the capacity. An estimate stands in where none reports."""
    huge_pages = sum(amount for name, amount in capacity.items() if resources.is_hugepages(name))
    overhead = {
        "cpu": _RESERVED_MILLICORES,
        "memory": _EVICTION_BYTES + int(capacity["memory"] * _KERNEL_SHARE) + huge_pages,
        "ephemeral-storage": int(capacity.get("ephemeral-storage", 0) * _DISK_SHARE),
    }
    reports = [resources.amounts(node.allocatable()) for node in nodes]
    # Devices are left out: one that has failed on one Node says nothing of the next.
    for name in _RESOURCES.values():
        if reported := [report[name] for report in reports if report.get(name)]:
            overhead[name] = max(capacity.get(name, 0) - min(reported), 0)
    return overhead
