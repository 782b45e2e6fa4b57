"""The job's result: node by node, under quotas, and Karmada's two coarse answers."""

from collections.abc import Iterable

from fleetcrew.jobs.estimate.result import EstimateResult, ExcludedNode, Room
from fleetcrew.jobs.status.summary import ResourceSummary
from fleetcrew.kube import resources
from fleetcrew.kube.resources import PODS, Amounts
from fleetcrew.scheduling.admission.quotas import QuotaRoom
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.obstacle import Obstacle

# Karmada assumes the kubelet's default on every node of a grade.
_MODEL_POD_SLOTS = 110


def of_node(name: str, replicas: int, obstacle: Obstacle) -> Room | ExcludedNode:
    """The obstacle is what keeps the next replica off."""
    is_short = obstacle.reason == "InsufficientResources"
    if replicas:
        return Room(name, replicas, list(obstacle.names) if is_short else [obstacle.reason])
    if is_short:
        return ExcludedNode(name, obstacle.reason, limited_by=list(obstacle.names))
    taint = obstacle.names[0] if obstacle.reason == "UntoleratedTaint" else None
    return ExcludedNode(name, obstacle.reason, taint)


def of(
    request: Amounts,
    summary: ResourceSummary,
    nodes: Iterable[Room | ExcludedNode],
    quotas: Iterable[QuotaRoom],
    warnings: Iterable[str] = (),
) -> EstimateResult:
    nodes, quotas = sorted(nodes, key=lambda n: n.name), sorted(quotas, key=lambda q: q.name)
    roomy = [node for node in nodes if isinstance(node, Room)]
    on_nodes = sum(node.replicas for node in roomy)
    in_quota = min((quota.replicas for quota in quotas), default=None)
    return EstimateResult(
        max_replicas=on_nodes if in_quota is None else min(on_nodes, in_quota),
        node_replicas=on_nodes,
        quota_replicas=in_quota,
        summary_replicas=room.copies(summary.unclaimed(), request).replicas,
        model_replicas=_model_replicas(summary, request),
        nodes=roomy,
        excluded_nodes=[node for node in nodes if isinstance(node, ExcludedNode)],
        quotas=[Room(quota.name, quota.replicas, quota.limited_by) for quota in quotas],
        resource_request=resources.written(request | {PODS: 0}),
        warnings=list(warnings),
    )


def _model_replicas(summary: ResourceSummary, request: Amounts) -> int | None:
    if not request.keys() <= {PODS, *summary.grades[0].minimum}:
        return None
    replicas = sum(
        summary.nodes_in_grade[grade.number]
        * room.copies(grade.minimum | {PODS: _MODEL_POD_SLOTS}, request).replicas
        for grade in summary.grades
    )
    return min(replicas, max(summary.unclaimed().get(PODS, 0), 0))
