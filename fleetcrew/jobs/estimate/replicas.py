"""The estimate itself: node by node, under quotas, and Karmada's two coarse answers."""

from collections.abc import Iterable
from typing import Any

from fleetcrew.jobs.estimate import quotas, room
from fleetcrew.jobs.estimate.request import NodeClaim, ReplicaRequirements
from fleetcrew.jobs.request import Result
from fleetcrew.jobs.status.summary import ResourceSummary
from fleetcrew.kube import selectors, taints
from fleetcrew.kube.nodes import PlacementNode
from fleetcrew.kube.resources import PODS, Amounts

# Karmada assumes the kubelet's default on every node of a grade.
_MODEL_POD_SLOTS = 110


def estimate(
    wanted: ReplicaRequirements,
    summary: ResourceSummary,
    nodes: Iterable[PlacementNode],
    namespace_quotas: Iterable[quotas.ResourceQuota],
) -> Result:
    demand = wanted.demand()
    verdicts = [
        {"name": node.name, **_verdict(node, wanted.node_claim, summary.free[node.name], demand)}
        for node in sorted(nodes, key=lambda node: node.name)
    ]
    limiting: list[dict[str, Any]] = [
        {"name": quota.name, "replicas": fit.replicas, "limitedBy": fit.limited_by}
        for quota in sorted(namespace_quotas, key=lambda quota: quota.name)
        if (fit := quotas.fit(quota, demand, wanted.priority_class_name))
    ]
    on_nodes = sum(verdict.get("replicas", 0) for verdict in verdicts)
    in_quota = min((quota["replicas"] for quota in limiting), default=None)
    return {
        "maxReplicas": on_nodes if in_quota is None else min(on_nodes, in_quota),
        "nodeReplicas": on_nodes,
        "quotaReplicas": in_quota,
        "summaryReplicas": room.fit(summary.unclaimed(), demand).replicas,
        "modelReplicas": _model_replicas(summary, demand),
        "nodes": [verdict for verdict in verdicts if "replicas" in verdict],
        "excludedNodes": [verdict for verdict in verdicts if "reason" in verdict],
        "quotas": limiting,
    }


def _verdict(
    node: PlacementNode, claim: NodeClaim, free: Amounts, demand: Amounts
) -> dict[str, Any]:
    labels = node.metadata.labels
    if node.spec.unschedulable and taints.first_untolerated([taints.CORDON], claim.tolerations):
        return {"reason": "Unschedulable"}
    if taint := taints.first_untolerated(node.spec.taints, claim.tolerations):
        return {"reason": "UntoleratedTaint", "taint": taint.key}
    if not selectors.has_labels(labels, claim.node_selector):
        return {"reason": "NodeSelector"}
    if claim.hard_node_affinity and not claim.hard_node_affinity.matches(node.name, labels):
        return {"reason": "NodeAffinity"}
    replicas, limited_by = room.fit(free, demand)
    if replicas == 0:
        return {"reason": "InsufficientResources", "limitedBy": limited_by}
    return {"replicas": replicas, "limitedBy": limited_by}


def _model_replicas(summary: ResourceSummary, demand: Amounts) -> int | None:
    if not demand.keys() <= {PODS, *summary.grades[0].minimum}:
        return None
    replicas = sum(
        summary.nodes_in_grade[grade.number]
        * room.fit(grade.minimum | {PODS: _MODEL_POD_SLOTS}, demand).replicas
        for grade in summary.grades
    )
    return min(replicas, max(summary.unclaimed().get(PODS, 0), 0))
