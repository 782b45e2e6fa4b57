"""A view in which a plan has been carried out, for a question about what follows it."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from fleetcrew.kube import resources
from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.plan import NewNode, Plan


def after(plan: Plan, view: ClusterView) -> ClusterView:
    placed = {**plan.on_todays_nodes, **{_name(n): e.pods for n, e in enumerate(plan.new_nodes)}}
    nodes = {pod: node for node, pods in placed.items() for pod in pods}
    return with_placed(with_nodes(view, plan.new_nodes), nodes)


def with_nodes(view: ClusterView, bought: Sequence[NewNode]) -> ClusterView:
    """They count as starting, so that each gets its DaemonSets' pods."""
    nodes = [_as_node(_name(number), each.candidate) for number, each in enumerate(bought)]
    starting = view.starting_nodes.union(node.name for node in nodes)
    return dataclasses.replace(view, nodes=[*view.nodes, *nodes], starting_nodes=starting)


def with_placed(view: ClusterView, nodes: Mapping[Pod, str]) -> ClusterView:
    return dataclasses.replace(view, pods=list(_placed(view.pods, nodes)))


def _name(number: int) -> str:
    return f"(new {number})"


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
