"""A pod that has preempted others holds room on its nominated node, if that could take it."""

import dataclasses
from collections import defaultdict

from msgspec.structs import replace

from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling import filters
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo


def resolved(view: ClusterView) -> ClusterView:
    """With those pods bound there. Any other nominated pod stays pending."""
    lowest = min((pod.spec.priority for pod in view.pods if pod.awaits_node), default=0)
    nominated = [
        pod
        for pod in view.pods
        # It holds nothing against pods of higher priority.
        if pod.nominated_node and not pod.deleted_at and pod.spec.priority >= lowest
    ]
    if not nominated:
        return view
    nodes, staying = {node.name: node for node in view.nodes}, defaultdict(list)
    for pod in view.pods:
        if pod.node and not pod.deleted_at:
            staying[pod.node].append(pod)
    held: dict[Pod, Pod] = {}
    for pod in sorted(nominated, key=lambda pod: -pod.spec.priority):
        name = pod.nominated_node
        if name in nodes and _could_take(NodeInfo.of(nodes[name]), pod, staying[name]):
            held[pod] = replace(pod, node=name, nominated_node="", awaits_node=False)
            staying[name].append(pod)
    return dataclasses.replace(view, pods=[held.get(pod, pod) for pod in view.pods])


def _could_take(node: NodeInfo, pod: Pod, others: list[Pod]) -> bool:
    """Once the pods of lower priority have gone."""
    for other in others:
        if other.spec.priority >= pod.spec.priority:
            node.take(other.template.request, other.template.host_ports)
    alone = EquivalenceClass(pod.template)
    return not filters.first_obstacle(filters.FIXED + filters.ROOM, alone, node)
