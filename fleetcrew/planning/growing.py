"""What node groups would add for the pods that a plan has left out."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.kube import resources
from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import planner
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import NewNode, Plan
from fleetcrew.scheduling.options import Options

WithGroups = Callable[[], Offers]
"""Gives the offers of `groups.as_pools`. It is called only if a pod is left out."""


class Growth(NamedTuple):
    pods: int
    """With those that a spread then admits on other nodes."""
    new_nodes: Sequence[NewNode]
    warnings: Sequence[str]


NO_GROWTH = Growth(0, (), ())


def after(
    plan: Plan, view: ClusterView, with_groups: WithGroups | None, options: Options
) -> Growth:
    """`plan` is of this view, and stands as it is."""
    if not (plan.left_out and with_groups):
        return NO_GROWTH
    if not (grown := with_groups()).of_groups:
        return Growth(0, (), grown.group_warnings)
    further = planner.plan(_carried_out(plan, view) if plan.new_nodes else view, grown, options)
    pods = _left_out(plan) - _left_out(further)
    return Growth(pods, further.new_nodes if pods > 0 else (), grown.group_warnings)


def _left_out(plan: Plan) -> int:
    return sum(len(each.pods) for each in plan.left_out)


def _carried_out(plan: Plan, view: ClusterView) -> ClusterView:
    """Its new nodes count as starting, so that each gets its DaemonSets' pods."""
    bought = {f"(new {number})": node for number, node in enumerate(plan.new_nodes)}
    placed = {**plan.on_todays_nodes, **{name: node.pods for name, node in bought.items()}}
    return dataclasses.replace(
        view,
        nodes=[*view.nodes, *(_as_node(name, node.candidate) for name, node in bought.items())],
        pods=list(_placed(view.pods, {pod: n for n, pods in placed.items() for pod in pods})),
        starting_nodes=view.starting_nodes.union(bought),
    )


def _placed(pods: Sequence[Pod], nodes: Mapping[Pod, str]) -> Iterator[Pod]:
    """A pod with claims is promised its node, and not bound: that settles where its volumes are."""
    follows_a_placed_one = False
    for pod in pods:
        if (node := nodes.get(pod)) and pod.claims:
            yield replace(pod, promised_node=node, follows_previous=False)
        elif node:
            yield replace(pod, node=node, awaits_node=False, nominated_node="")
        else:
            yield replace(pod, follows_previous=False) if follows_a_placed_one else pod
        follows_a_placed_one = bool(node)


def _as_node(name: str, candidate: Candidate) -> Node:
    blank = Node()
    return Node(
        metadata=replace(blank.metadata, name=name, labels={**candidate.labels, HOSTNAME: name}),
        spec=replace(blank.spec, taints=tuple(candidate.taints)),
        status=replace(
            blank.status,
            capacity=resources.written(candidate.capacity),
            allocatable=resources.written(candidate.allocatable),
        ),
    )
