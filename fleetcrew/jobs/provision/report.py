"""The result of the job."""

import itertools

import numpy as np

from fleetcrew.jobs.provision import bill
from fleetcrew.jobs.provision.catalog import CAPACITY_TYPE, ZONE
from fleetcrew.jobs.provision.plan import Bin, Plan
from fleetcrew.jobs.provision.problem import Flags
from fleetcrew.jobs.provision.shapes import Shape
from fleetcrew.jobs.provision.volumes import Obstacle
from fleetcrew.jobs.request import Result
from fleetcrew.kube import resources


def result(plan: Plan) -> Result:
    problem = plan.problem
    names = {shape: iter(shape.names) for shape in problem.shapes}

    def pods_of(bin_: Bin) -> list[str]:
        return sorted(
            name for shape, n in bin_.pods.items() for name in itertools.islice(names[shape], n)
        )

    existing = [
        (problem.nodes[bin_.index].name, pods_of(bin_)) for bin_ in plan.existing if bin_.pods
    ]
    nodes = [_node(plan, bin_, pods_of(bin_)) for bin_ in plan.new]
    nodes.sort(
        key=lambda n: (n["nodePool"], n["instanceType"], n["zone"], n["capacityType"], n["pods"][0])
    )
    left_out = dict(problem.hopeless)
    for shape in filter(plan.left.get, problem.shapes):
        left_out |= dict.fromkeys(names[shape], _obstacle(plan, shape))
    return {
        "nodes": nodes,
        "existingNodes": [{"name": name, "pods": pods} for name, pods in existing],
        "unschedulable": [{"pod": pod, **left_out[pod]._asdict()} for pod in sorted(left_out)],
        "skippedNodePools": [
            {"name": name, "reason": why} for name, why in sorted(problem.skipped_pools.items())
        ],
        "ignoredPreferences": sorted(
            pod.full_name for pod in problem.pending if pod.spec.has_preferences
        ),
        "totalPrice": bill.total(node["price"] for node in nodes),
        "summary": {
            "pending": len(problem.pending),
            "onNewNodes": sum(len(node["pods"]) for node in nodes),
            "onExistingNodes": sum(len(pods) for _, pods in existing),
            "unschedulable": len(left_out),
            "newNodes": len(nodes),
        },
    }


def _node(plan: Plan, bin_: Bin, pods: list[str]) -> Result:
    problem, candidate = plan.problem, plan.problem.candidates[bin_.index]
    amounts = zip(
        problem.resources, bin_.load.tolist(), problem.room[bin_.index].tolist(), strict=True
    )
    return {
        "nodePool": candidate.pool,
        "instanceType": candidate.instance_type,
        "zone": candidate.node_labels[ZONE],
        "capacityType": candidate.node_labels[CAPACITY_TYPE],
        "price": candidate.price,
        "labels": dict(sorted(candidate.node_labels.items())),
        "pods": pods,
        "fill": {name: round(load / room, 3) for name, load, room in amounts if load},
    }


def _obstacle(plan: Plan, shape: Shape) -> Obstacle:
    """The first constraint that leaves no candidate."""
    problem, checks = plan.problem, plan.problem.checks[shape]
    remaining = np.ones(len(problem.candidates), dtype=bool)
    for passed, reason, message in (
        (remaining, "NoNodePool", "no NodePool allows any instance type"),
        (
            checks.selected,
            "NodeSelectorMismatch",
            "its nodeSelector or node affinity matches no candidate",
        ),
        (checks.reached, "VolumeAffinityMismatch", "no candidate is where its volumes are"),
        (
            checks.tolerated,
            "UntoleratedTaint",
            "it does not tolerate the taints of any pool that suits it",
        ),
        (problem.holding(problem.need[shape]), "InsufficientResources", ""),
        (checks.has_ports, "HostPortConflict", "a DaemonSet holds one of its host ports"),
        (problem.is_available, "OfferingUnavailable", "no offering that suits it is available"),
    ):
        if not (remaining & passed).any():
            return Obstacle(reason, message or _shortage(plan, shape, remaining))
        remaining = remaining & passed
    if not any(
        plan.allows(shape, plan.blank(candidate)) for candidate in plan.one_per_signature(remaining)
    ):
        return Obstacle(
            "TopologyConflict", "affinity, anti-affinity or spread allows it on no new node"
        )
    return Obstacle("LimitExceeded", "the pools that suit it have reached their `limits`")


def _shortage(plan: Plan, shape: Shape, among: Flags) -> str:
    problem = plan.problem
    is_short = problem.room[among].max(axis=0) < problem.need[shape]
    short = list(itertools.compress(problem.resources, is_short)) or shape.request
    needs = ", ".join(
        f"{name} {text}"
        for name, text in resources.written({n: shape.request[n] for n in short}).items()
    )
    return f"needs {needs}; no instance type that suits it has that beside its DaemonSets"
