"""How much a new node holds: what its type states, corrected by its class and by running nodes."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetcrew.kube import resources
from fleetcrew.kube.labels import POOL
from fleetcrew.kube.resources import Amounts
from fleetcrew.model.node import Node
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.node_classes import NodeClass
from fleetcrew.planning.shapes import reserves

DISK = "ephemeral-storage"
# Every node has a disk. This is the smallest that EKS, AKS or GKE gives one by default.
_DEFAULT_DISK_BYTES = 20 * 2**30


class Size(NamedTuple):
    capacity: Amounts
    allocatable: Amounts


def of(
    stated: InstanceType,
    pool: str,
    node_class: NodeClass | None,
    running: Sequence[Node],
    *,
    is_listed: bool,
) -> Size:
    """`running` are the cluster's nodes of this type and operating system."""
    capacity, room = stated.capacity(), stated.allocatable()
    if DISK not in capacity:
        capacity[DISK] = _DEFAULT_DISK_BYTES
        room[DISK] = reserves.allocatable_disk(_DEFAULT_DISK_BYTES)
    own = [node for node in running if node.labels.get(POOL) == pool]
    reported = _least_reported(own or running)
    for name in reported:
        # Another pool's nodes may have devices and huge pages that this pool's do not get.
        is_on_all = all(node.allocatable().get(name) for node in own or running)
        if name in room or (is_on_all and (own or resources.is_whole_gpu(name))):
            room[name] = reported[name]
            capacity[name] = max(capacity.get(name, 0), reported[name])
    if node_class:
        pods = node_class.max_pods(room["pods"], capacity["cpu"])
        if is_listed and not reported:
            room["memory"] -= reserves.EKS_BYTES_PER_POD * max(0, pods - room["pods"])
        capacity["pods"] = room["pods"] = pods
        has_local_disks = node_class.spec.instance_store_policy and own
        if (disk := node_class.disk_bytes()) is not None and not has_local_disks:
            capacity[DISK], room[DISK] = disk, reserves.allocatable_disk(disk)
    return Size(capacity, room)


def _least_reported(nodes: Sequence[Node]) -> Amounts:
    """A zero says nothing, since a device plugin reports its resource only once it runs."""
    least: Amounts = {}
    for node in nodes:
        for name, amount in resources.amounts(node.allocatable()).items():
            if amount > 0:
                least[name] = min(amount, least.get(name, amount))
    return least
