"""kube-scheduler's filters that judge one node by itself. Each gives its reason for refusing."""

from collections.abc import Callable, Iterable

from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import node_affinity, node_state, room, taints, volume_topology
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle

Filter = Callable[[EquivalenceClass, NodeInfo], Obstacle | None]

SELECTION: tuple[Filter, ...] = (node_affinity.selector, node_affinity.required)
FIXED: tuple[Filter, ...] = (
    node_state.cordon,
    taints.untolerated,
    *SELECTION,
    node_affinity.operating_system,
    node_state.failing,
    volume_topology.out_of_reach,
)
"""These answer the same however many pods the node holds."""
ROOM: tuple[Filter, ...] = (room.host_ports, room.resources)


def first_obstacle(
    filters: Iterable[Filter], pods: EquivalenceClass, node: NodeInfo
) -> Obstacle | None:
    for why_not in filters:
        if obstacle := why_not(pods, node):
            return obstacle
    return None
