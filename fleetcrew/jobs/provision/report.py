"""A plan as the job's result."""

from collections.abc import Iterable, Sequence

from fleetcrew.jobs import result
from fleetcrew.jobs.provision import bill
from fleetcrew.jobs.provision.result import (
    ExistingNode,
    PlannedNode,
    PlanSummary,
    ProvisionResult,
    Unschedulable,
)
from fleetcrew.jobs.result import SkippedNodePool, WhyPending
from fleetcrew.kube.labels import CAPACITY_TYPE, ZONE, known_labels
from fleetcrew.model.pod import Pod
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import LeftOut, NewNode, Plan
from fleetcrew.scheduling.volumes.needs import VOLUME_SLOTS


def of(
    plan: Plan, offers: Offers, refused: Sequence[LeftOut], warnings: Iterable[str]
) -> ProvisionResult:
    nodes = sorted(
        map(_planned, plan.new_nodes),
        key=lambda n: (n.node_pool, n.instance_type, n.zone, n.capacity_type, n.pods[0]),
    )
    existing = [
        ExistingNode(name, _names(pods)) for name, pods in sorted(plan.on_todays_nodes.items())
    ]
    unschedulable = [
        Unschedulable(pod.full_name, each.obstacle.reason, each.message)
        for each in (*plan.left_out, *refused)
        for pod in each.pods
    ]
    on_new, on_existing = (sum(len(node.pods) for node in each) for each in (nodes, existing))
    return ProvisionResult(
        nodes=nodes,
        existing_nodes=existing,
        unschedulable=sorted(unschedulable, key=lambda each: each.pod),
        why_pending=why_pending(plan),
        skipped_node_pools=skipped_pools(offers),
        ignored_preferences=_names(plan.ignored_preferences),
        total_price=bill.total(node.price for node in nodes),
        summary=PlanSummary(
            pending=on_new + on_existing + len(unschedulable),
            on_new_nodes=on_new,
            on_existing_nodes=on_existing,
            unschedulable=len(unschedulable),
            new_nodes=len(nodes),
        ),
        warnings=list(dict.fromkeys([*warnings, *plan.warnings])),
    )


def why_pending(plan: Plan) -> list[WhyPending]:
    return result.merged(
        WhyPending(len(each.pods), each.pods[0].full_name, each.message)
        for each in plan.waiting
        if each.message
    )


def skipped_pools(offers: Offers) -> list[SkippedNodePool]:
    return [SkippedNodePool(name, *skip) for name, skip in offers.skipped_pools.items()]


def _names(pods: Iterable[Pod]) -> list[str]:
    return sorted(pod.full_name for pod in pods)


def _planned(node: NewNode) -> PlannedNode:
    candidate, fill = node.candidate, dict[str, float]()
    for name, share in node.fill.items():
        shown = VOLUME_SLOTS if name.startswith(VOLUME_SLOTS) else name  # the fullest driver's
        fill[shown] = max(round(share, 3), fill.get(shown, 0))
    return PlannedNode(
        node_pool=candidate.pool,
        instance_type=candidate.instance_type,
        zone=candidate.node_labels[ZONE],
        capacity_type=candidate.node_labels[CAPACITY_TYPE],
        price=candidate.price,
        labels=dict(sorted(known_labels(candidate.node_labels).items())),
        pods=_names(node.pods),
        fill=fill,
    )
