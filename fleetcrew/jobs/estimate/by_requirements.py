"""Karmada's question: a request and a choice of nodes. Each node's sum of requests answers it."""

from collections.abc import Sequence

from fleetcrew.jobs.estimate import report
from fleetcrew.jobs.estimate.request import ReplicaRequirements
from fleetcrew.jobs.estimate.result import EstimateResult, ExcludedNode, Room
from fleetcrew.jobs.status.summary import ResourceSummary
from fleetcrew.model.node import Node
from fleetcrew.model.policies import ResourceQuota
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling import filters
from fleetcrew.scheduling.admission.quotas import Creation, Quotas
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.node_info import NodeInfo


def estimate(
    wanted: ReplicaRequirements,
    summary: ResourceSummary,
    nodes: Sequence[Node],
    quotas: Sequence[ResourceQuota],
) -> EstimateResult:
    pods = EquivalenceClass(wanted.template())

    def judged(node: Node) -> Room | ExcludedNode:
        if obstacle := filters.first_obstacle(filters.FIXED, pods, NodeInfo.of(node)):
            return report.of_node(node.name, 0, obstacle)
        count, limited_by = room.copies(summary.free[node.name], pods.request)
        return report.of_node(node.name, count, room.insufficient(limited_by))

    rooms = Quotas(ClusterView(quotas=quotas), wanted.namespace).rooms(Creation(pods.template))
    return report.of(pods.request, summary, map(judged, nodes), rooms)
