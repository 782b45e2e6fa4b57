from fleetcrew.kube import taints
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle


def untolerated(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    if taint := taints.first_untolerated(node.taints, pods.spec.tolerations):
        return Obstacle("UntoleratedTaint", f"have the untolerated taint {taint.key}", (taint.key,))
    return None
