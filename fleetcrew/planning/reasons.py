"""Why no new node would take a pod."""

import itertools

import numpy as np

from fleetcrew.kube import resources
from fleetcrew.planning import placing
from fleetcrew.planning.draft import Draft
from fleetcrew.planning.problem import Problem
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_table import Flags
from fleetcrew.scheduling.obstacle import Obstacle

NO_NODE_POOL = "NoNodePool"
NO_CATALOG = Obstacle(
    "NoCatalog", "the cluster has NodePools, but no catalog to price; give `instanceTypes`"
)
AT_LIMITS = Obstacle("LimitExceeded", "the pools that suit it have reached their `limits`")
CONFLICT = Obstacle(
    "TopologyConflict", "affinity, anti-affinity or spread allows it on no new node"
)


def obstacle(draft: Draft, pods: EquivalenceClass) -> Obstacle:
    """The first constraint that leaves no candidate."""
    if isinstance(remaining := suiting(draft.problem, pods), Obstacle):
        return remaining
    if placing.one_more_node(draft, pods, remaining & ~draft.within_limits()):
        return AT_LIMITS
    refusal = pods.rules.why_not(draft.host_of(draft.blank(int(remaining.argmax()))))
    if refusal and refusal.reason != CONFLICT.reason:
        return Obstacle(refusal.reason, f"new nodes would {refusal.message}")
    return CONFLICT


def suiting(
    problem: Problem, pods: EquivalenceClass, among: Flags | None = None
) -> Flags | Obstacle:
    """The candidates that suit a pod by itself, or the first constraint that leaves none."""
    if pods.hold:
        return Obstacle("HeldBack", pods.hold)
    checks = problem.checks[pods]
    remaining = np.ones(len(problem.candidates), dtype=bool) if among is None else among
    for passed, reason, message in (
        (
            remaining,
            NO_NODE_POOL,
            problem.unmet_requirement or "no NodePool allows any instance type",
        ),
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
        (problem.holding(problem.need[pods]), "InsufficientResources", ""),
        (checks.has_ports, "HostPortConflict", "a DaemonSet holds one of its host ports"),
        (problem.is_available, "OfferingUnavailable", "no offering that suits it is available"),
    ):
        if not (remaining & passed).any():
            return Obstacle(reason, message or _shortage(problem, pods, remaining))
        remaining = remaining & passed
    return remaining


def _shortage(problem: Problem, pods: EquivalenceClass, among: Flags) -> str:
    is_short = problem.room[among].max(axis=0) < problem.need[pods]
    short = list(itertools.compress(problem.resources, is_short)) or pods.request
    written = resources.written({name: pods.request[name] for name in short})
    needs = ", ".join(f"{name} {text}" for name, text in written.items())
    return f"needs {needs}; no instance type that suits it has that beside its DaemonSets"
