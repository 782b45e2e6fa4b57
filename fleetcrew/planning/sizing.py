"""How much a new node holds: what its type states, corrected by its class and by running nodes."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetcrew.kube import resources
from fleetcrew.kube.labels import INITIALIZED, POOL
from fleetcrew.kube.resources import Amounts
from fleetcrew.model.node import Node
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.node_classes import NodeClass
from fleetcrew.planning.pools import NodePool
from fleetcrew.planning.shapes import reserves

DISK = "ephemeral-storage"
# Every node has a disk. This is the smallest that EKS, AKS or GKE gives one by default.
_DEFAULT_DISK_BYTES = 20 * 2**30


class Size(NamedTuple):
    capacity: Amounts
    allocatable: Amounts


def of(
    stated: InstanceType,
    pool: NodePool,
    node_class: NodeClass | None,
    running: Sequence[Node],
    *,
    is_listed: bool,
) -> Size:
    """`running` are the cluster's nodes of this type and operating system."""
    capacity, room = _as_stated(stated)
    if stated.can_be_resized:
        running = [node for node in running if _cpu(node) in (None, capacity["cpu"])]
    elif pool.is_opted_in:  # a launch must not count on more than its catalog states
        running = [node for node in running if (_cpu(node) or 0) <= capacity["cpu"]]
    own = [node for node in running if node.labels.get(POOL) == pool.name]
    models = own or running
    reported = _least_reported(models)
    started = [node for node in models if not _is_starting(node)] or models
    for name in reported:
        # Another pool's nodes may have devices and huge pages that this pool's do not get.
        is_on_all = all(resources.amounts(node.allocatable()).get(name) for node in started)
        # A listed price does not cover a GPU that is attached to a plain type.
        is_expected = not is_listed if resources.is_whole_gpu(name) else bool(own)
        if name in room or (is_on_all and is_expected):
            room[name] = reported[name]
            capacity[name] = max(capacity.get(name, 0), reported[name])
    size = Size(capacity, room)
    if node_class:
        lacks_reserve = is_listed and not reported
        size = _in_class(size, node_class, has_nodes=bool(own), lacks_reserve=lacks_reserve)
    if not pool.is_opted_in:
        return size
    # Our providers make a machine from their own template, whatever a class or another pool has.
    return _at_most(size, Size(capacity, room) if own else _as_stated(stated))


def _as_stated(stated: InstanceType) -> Size:
    capacity, room = stated.capacity(), stated.allocatable()
    if DISK not in capacity:
        capacity[DISK] = _DEFAULT_DISK_BYTES
        room[DISK] = reserves.allocatable_disk(_DEFAULT_DISK_BYTES)
    return Size(capacity, room)


def _in_class(size: Size, node_class: NodeClass, *, has_nodes: bool, lacks_reserve: bool) -> Size:
    capacity, room = dict(size.capacity), dict(size.allocatable)
    pods = node_class.max_pods(room["pods"], capacity["cpu"])
    if lacks_reserve:
        room["memory"] -= reserves.EKS_BYTES_PER_POD * max(0, pods - room["pods"])
    capacity["pods"] = room["pods"] = pods
    has_local_disks = node_class.spec.instance_store_policy and has_nodes
    if (disk := node_class.disk_bytes()) is not None and not has_local_disks:
        capacity[DISK], room[DISK] = disk, reserves.allocatable_disk(disk)
    return Size(capacity, room)


def _at_most(size: Size, most: Size) -> Size:
    def least(one: Amounts, other: Amounts) -> Amounts:
        return {name: min(amount, one[name]) for name, amount in other.items()}

    return Size(least(size.capacity, most.capacity), least(size.allocatable, most.allocatable))


def _cpu(node: Node) -> int | None:
    return resources.amounts(node.capacity()).get("cpu")


def _is_starting(node: Node) -> bool:
    return POOL in node.labels and node.labels.get(INITIALIZED) != "true"


def _least_reported(nodes: Sequence[Node]) -> Amounts:
    """A zero says nothing, since a device plugin reports its resource only once it runs."""
    least: Amounts = {}
    for node in nodes:
        for name, amount in resources.amounts(node.allocatable()).items():
            if amount > 0:
                least[name] = min(amount, least.get(name, amount))
    return least
