"""Follows the pods' preferences, as far as that leaves no pod out and raises no price.

Plans are tried in which preferences are requirements. Then whole nodes move to zones of the same
price, which helps where insisting would have spoilt the packing.
"""

import dataclasses
import functools
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from fleetcrew.model.pod import Pod, PodTemplate
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import spreading
from fleetcrew.planning.draft import Bin, Draft
from fleetcrew.planning.plan import Plan
from fleetcrew.scheduling import preferences
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.preferences import Domains, Preferences

# Each try is a whole plan, so larger plans get fewer. So many bound pods cost as one pending.
_MOST_TRIES, _PODS_IN_ALL_TRIES, _BOUND_PER_PENDING = 8, 4000, 50


class Attempt(NamedTuple):
    plan: Plan
    draft: Draft
    """Its new nodes are the plan's, in their order."""


class _Demand(NamedTuple):
    """One workload's preferences of one kind."""

    pods: tuple[Pod, ...]
    among_hosts: bool


def followed(view: ClusterView, first: Attempt, attempt: Callable[[ClusterView], Attempt]) -> Plan:
    if not any(pod.spec.has_preferences for pod in first.plan.pending):
        return first.plan
    best = _insisted(view, first, attempt) if _ignored(view, first) else first
    moved = _with_nodes_moved(view, best)
    left_out = [pod for each in first.plan.left_out for pod in each.pods]
    ignored = _ignored(view, moved) + [pod for pod in left_out if pod.spec.has_preferences]
    return dataclasses.replace(moved.plan, ignored_preferences=ignored)


def _insisted(
    view: ClusterView, first: Attempt, attempt: Callable[[ClusterView], Attempt]
) -> Attempt:
    """All demands at once, and if that costs something, ever smaller sets of them."""
    size = len(first.plan.pending) + len(view.pods) // _BOUND_PER_PENDING
    best, granted, queue = first, list[_Demand](), deque([list(_demands(first.plan))])
    for _ in range(min(_PODS_IN_ALL_TRIES // size, _MOST_TRIES)):
        if not queue or not (demands := queue.popleft()):
            break
        tried = attempt(_with_demands(view, granted + demands))
        if _is_as_good(tried.plan, first.plan):
            best, granted = tried, granted + demands
        elif len(demands) > 1:
            middle = sum(not each.among_hosts for each in demands) % len(demands)
            middle = middle or len(demands) // 2
            queue += demands[:middle], demands[middle:]
    return best._replace(plan=_with_placements(first.plan, best.plan))


def _demands(plan: Plan) -> Iterator[_Demand]:
    """Of a workload that today's nodes take in part, only the pods that wait have a choice."""
    waiting, left_out = _waiting(plan), _left_out(plan)
    workloads = defaultdict[bytes, list[Pod]](list)
    for pod in plan.pending:
        if pod.spec.has_preferences and not (pod.promised_node or pod.full_name in left_out):
            identity = pod.namespace, pod.spec.affinity, pod.spec.topology_spread_constraints
            workloads[msgspec.json.encode(identity, order="deterministic")].append(pod)
    for among_hosts in (False, True):
        for _, pods in sorted(workloads.items()):
            if preferences.insisting(pods[0].spec, among_hosts=among_hosts) != pods[0].spec:
                free = [pod for pod in pods if pod.full_name in waiting] or pods
                yield _Demand(tuple(free), among_hosts)


def _with_demands(view: ClusterView, demands: Sequence[_Demand]) -> ClusterView:
    @functools.cache
    def insisting(template: PodTemplate, among_hosts: bool) -> PodTemplate:
        return template.with_spec(preferences.insisting(template.spec, among_hosts=among_hosts))

    templates: dict[tuple[str, str], PodTemplate] = {}
    for pods, among_hosts in demands:
        for pod in pods:
            templates[pod.key] = insisting(templates.get(pod.key, pod.template), among_hosts)

    def changed(pod: Pod) -> Pod:
        template = None if pod.node else templates.get(pod.key)
        return msgspec.structs.replace(pod, template=template) if template else pod

    return dataclasses.replace(view, pods=list(map(changed, view.pods)))


def _is_as_good(plan: Plan, first: Plan) -> bool:
    def cost(each: Plan) -> tuple[int, float]:
        weight = sum(node.candidate.weight * len(node.pods) for node in each.new_nodes)
        return weight, round(sum(node.candidate.price for node in each.new_nodes), 6)

    (weight, price), (first_weight, first_price) = cost(plan), cost(first)
    runs_the_same = _waiting(plan) == _waiting(first) and _left_out(plan) == _left_out(first)
    return runs_the_same and weight >= first_weight and price <= first_price


def _waiting(plan: Plan) -> Collection[str]:
    return {pod.full_name for each in plan.waiting for pod in each.pods}


def _left_out(plan: Plan) -> Collection[str]:
    return {pod.full_name for each in plan.left_out for pod in each.pods}


def _with_placements(first: Plan, other: Plan) -> Plan:
    """The first plan's pods and reasons, since the other's name requirements that nobody made."""
    own = {pod.key: pod for pod in first.pending}
    return dataclasses.replace(
        first,
        new_nodes=[n._replace(pods=[own[pod.key] for pod in n.pods]) for n in other.new_nodes],
        on_todays_nodes={
            node: [own[pod.key] for pod in pods] for node, pods in other.on_todays_nodes.items()
        },
    )


def _placements(attempt: Attempt) -> Mapping[Host, Sequence[Pod]]:
    plan, today = attempt.plan, attempt.draft.problem.scheduler.nodes
    new = {Host(node.candidate, number): node.pods for number, node in enumerate(plan.new_nodes, 1)}
    return {Host(node): plan.on_todays_nodes.get(node.name, ()) for node in today} | new


def _counted(view: ClusterView, attempt: Attempt) -> Preferences:
    templates = (pod.template for pod in attempt.plan.pending if pod.spec.has_preferences)
    found = Preferences(templates, attempt.draft.problem.scheduler.nodes, view.namespace_labels)
    for host, pods in _placements(attempt).items():
        _count(found, pods, host, 1)
    return found


def _count(wished: Preferences, pods: Sequence[Pod], host: Host, count: int) -> None:
    for pod in pods:
        wished.count(pod.template, host, count)


def _ignored(view: ClusterView, attempt: Attempt) -> list[Pod]:
    wished, placements = _counted(view, attempt), _placements(attempt)
    on_offer = [each for each in attempt.draft.problem.candidates if each.is_available]
    domains = Domains(list(placements), on_offer)
    return [
        pod
        for host, pods in placements.items()
        for pod in pods
        if pod.spec.has_preferences and not wished.are_met(pod.template, host, domains)
    ]


def _with_nodes_moved(view: ClusterView, attempt: Attempt) -> Attempt:
    plan, draft = attempt
    wished, problem, nodes = _counted(view, attempt), draft.problem, []
    spreading.hold_to_real_domains(draft)  # the ledgers may be another draft's
    left = draft.left.total()
    for number, (bin_, node) in enumerate(zip(draft.new, plan.new_nodes, strict=True), 1):
        if any(pod.spec.has_preferences for pod in node.pods):
            _count(wished, node.pods, Host(node.candidate, number), -1)
            _move(draft, bin_, node.pods, wished)
            _count(wished, node.pods, Host(problem.candidates[bin_.index], number), 1)
        nodes.append(node._replace(candidate=problem.candidates[bin_.index]))
    # A node in a new zone makes that a domain of other pods' hard spreads.
    spreading.hold_to_real_domains(draft)
    is_valid = draft.left.total() == left
    return Attempt(dataclasses.replace(plan, new_nodes=nodes), draft) if is_valid else attempt


def _move(draft: Draft, bin_: Bin, pods: Sequence[Pod], wished: Preferences) -> None:
    """To the same machine elsewhere, so that its fill stays as it is."""
    problem, own = draft.problem, bin_.index

    def dislike(index: int) -> int:
        return sum(wished.dislike(p.template, Host(problem.candidates[index], bin_)) for p in pods)

    is_alike = (problem.price == problem.price[own]) & (problem.weight == problem.weight[own])
    is_alike &= (problem.room == problem.room[own]).all(axis=1)
    dislikes = {i: dislike(i) for i in np.flatnonzero(is_alike & draft.alternatives(bin_)).tolist()}
    present = dislike(own)
    for index in sorted(dislikes, key=dislikes.__getitem__):
        if dislikes[index] >= present or draft.change(bin_, index):
            return
