from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle

_ELSEWHERE = Obstacle("VolumeAffinityMismatch", "are not where its volumes are")
_NO_SOURCE = Obstacle("VolumeAffinityMismatch", "can get no volume for its claim")


def out_of_reach(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    for affinity in pods.volumes.node_affinities:
        if not affinity.matches(node.name, node.labels):
            return _ELSEWHERE
    for claim in pods.volumes.unbound:
        if not (claim.can_be_made_on(node) or claim.free_volumes_on(node)):
            return _NO_SOURCE
    return None
