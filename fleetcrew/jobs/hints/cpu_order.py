"""The NUMA nodes from which the kubelet's CPU manager takes CPUs. With SMT this is approximate."""

from collections import defaultdict
from collections.abc import Iterable

from fleetcrew.jobs.hints.machine import Room


def take(room: Room, area: Iterable[int], amount: int) -> dict[int, int]:
    """Whole free sockets, then whole free NUMA nodes, then the fullest of what is left."""
    if not amount:
        return {}
    capacity, shares = room.capacity["cpu"], dict[int, int]()
    free = {numa: room.available["cpu"][numa] for numa in area if room.available["cpu"][numa]}
    sockets: dict[object, list[int]] = defaultdict(list)
    for numa in room.cpu_nodes:
        sockets[room.sockets[numa]].append(numa)

    def take_if_whole(nodes: list[int]) -> None:
        size = sum(capacity[numa] for numa in nodes)
        if sum(free.get(numa, 0) for numa in nodes) == size <= amount - sum(shares.values()):
            shares.update({numa: free.pop(numa) for numa in nodes})

    for nodes in sockets.values():
        take_if_whole(nodes)
    for numa in _fullest_first(sockets.values(), free):
        take_if_whole([numa])
    for numa in _fullest_first(sockets.values(), free):
        shares[numa] = min(free[numa], amount - sum(shares.values()))
    return shares


def _fullest_first(sockets: Iterable[list[int]], free: dict[int, int]) -> list[int]:
    """By socket and then by NUMA node. Ties keep the order of the ids."""
    usable = [[numa for numa in nodes if numa in free] for nodes in sockets]
    usable.sort(key=lambda nodes: sum(free[numa] for numa in nodes))
    return [numa for nodes in usable for numa in sorted(nodes, key=free.__getitem__)]
