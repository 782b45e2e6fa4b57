from fleetcrew.kube import taints
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle

_CORDONED = Obstacle("Unschedulable", "are cordoned")
_FAILING = Obstacle("NodeNotReady", "are not ready, or are being deleted")


def cordon(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    is_kept_off = node.is_cordoned and taints.first_untolerated(
        [taints.CORDON], pods.spec.tolerations
    )
    return _CORDONED if is_kept_off else None


def failing(_pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    return _FAILING if node.is_avoided else None
