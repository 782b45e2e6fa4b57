"""A launch remembers which pods it is for, so that they buy nothing more while it joins.

kube-scheduler does not follow our packing: it fills the first nodes that join with any of the
pods. So a promise holds until the whole order has joined, and only then is it judged.
"""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from fleetcrew.jobs.launching import nodes
from fleetcrew.jobs.launching.launch import Launch
from fleetcrew.jobs.launching.set_aside import SetAside, Strike
from fleetcrew.kube import times
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.scheduling import filters
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo

# Twice kube-scheduler's longest backoff.
_SCHEDULING_SECONDS = 20
_JOINING = "the nodes that were bought for it have not all joined yet"


def unfinished_orders(launches: Iterable[Launch], now: float) -> set[float]:
    """By `planned_at`: those with a node that the scheduler has not had time to use."""
    joining = (each for each in launches if each.has_promises and not each.removal)
    return {e.planned_at for e in joining if not 0 < e.ready_at <= now - _SCHEDULING_SECONDS}


def incomplete_orders(
    launches: Iterable[Launch], absent: Collection[str], pending: Mapping[str, Pod]
) -> set[float]:
    """By `planned_at`: those for pods with rules of which a machine is still `absent`.

    Nodes that open one by one are filled by the first pods in the scheduler's queue. The last
    workloads then find too few nodes to spread over, and each of their pods needs another.
    """
    promising = [each for each in launches if each.is_in_flight]
    with_rules = {
        each.planned_at
        for each in promising
        if any(map(_has_rules, filter(None, map(pending.get, each.pods or ()))))
    }
    return with_rules & {each.planned_at for each in promising if each.id in absent}


def applied(
    view: ClusterView, launches: Sequence[Launch], aside: Iterable[SetAside], now: float
) -> ClusterView:
    """With the machines that have no Node yet, and each pending pod promised or held back."""
    arrived = nodes.names_by_launch(launches, view.nodes)
    coming = [e for e in launches if e.id not in arrived and e.may_have_a_machine and e.pool]
    promising = [each for each in launches if each.has_promises]
    node_of = {pod: arrived.get(e.id, e.name) for e in promising for pod in e.pods or ()}
    holds = {pod: _JOINING for each in promising for pod in (*(each.pods or ()), *each.other_pods)}
    holds |= {each.name: each.described(now) for each in aside if each.subject == "pod"}
    # An adopted machine may have been bought for any pod that is older than it.
    unknown_until = max((each.planned_at for each in promising if each.pods is None), default=None)

    def changed(pod: Pod) -> Pod:
        is_older = unknown_until and pod.created_at and times.parse(pod.created_at) <= unknown_until
        hold = holds.get(pod.full_name, _JOINING if is_older else "")
        return replace(pod, promised_node=node_of.get(pod.full_name, ""), hold=hold)

    return dataclasses.replace(
        view,
        node_claims=[*view.node_claims, *(each.as_claim() for each in coming)],
        pods=[changed(pod) if pod.awaits_node else pod for pod in view.pods],
    )


def strikes(
    launch: Launch, node: Node, bound: Sequence[Pod], pending: Mapping[str, Pod]
) -> Iterator[Strike]:
    """For the pods that the node did not take, unless others have simply taken their room."""
    bare, full = NodeInfo.of(node), NodeInfo.of(node)
    for pod in bound:
        for each in (full,) if nodes.is_work(pod) else (bare, full):
            each.take(pod.template.request, pod.template.host_ports)
    has_work = any(map(nodes.is_work, bound))
    for pod in filter(None, map(pending.get, launch.pods or ())):
        alone, cause = EquivalenceClass(pod.template), f"{node.name} did not take {pod.full_name}"
        if obstacle := filters.first_obstacle(filters.ROOM, alone, bare):
            yield Strike(
                "instanceType", launch.instance_type, f"{cause}; its nodes {obstacle.message}"
            )
        elif obstacle := filters.first_obstacle(filters.FIXED, alone, bare):
            yield Strike("offering", launch.offering, f"{cause}; its nodes {obstacle.message}")
        elif _may_wait_for_others(pod, full, has_work=has_work):
            continue
        else:
            yield Strike("offering", launch.offering, f"{cause}, for a cause that we cannot see")
        yield Strike("pod", pod.full_name, "nodes that were bought for it did not take it", False)


def _may_wait_for_others(pod: Pod, node: NodeInfo, *, has_work: bool) -> bool:
    """For its room, for the pods that its rules name, or for a volume that is being made."""
    is_crowded_out = filters.first_obstacle(filters.ROOM, EquivalenceClass(pod.template), node)
    return bool(is_crowded_out or pod.claims or (_has_rules(pod) and has_work))


def _has_rules(pod: Pod) -> bool:
    return bool(pod.spec.required_terms or pod.spec.hard_spreads)
