"""Spread over nodes that are not bought yet.

kube-scheduler knows only the domains of the nodes that exist, so what a pod may do depends on the
plan as a whole. Each draft is therefore made on an assumption, and then held against the domains
that it really has, with all of its nodes arriving at once.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.planning.draft import Bin, Draft
from fleetcrew.planning.problem import Problem
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.node_table import Flags
from fleetcrew.scheduling.topology.spread import Spread, SpreadTally

Viable = Mapping[EquivalenceClass, Flags]

# How many sizes of node are tried for pods that are spread over hosts.
_SIZES_TRIED = 4


def spreads_of(pods: EquivalenceClass) -> list[Spread]:
    return [r for r in pods.rules.by_domain + pods.rules.by_node if isinstance(r, Spread)]


def assumptions(problem: Problem) -> Iterator[Viable]:
    """That nodes are bought in every domain on offer, or only in those that there are today."""
    yield problem.viable
    narrow = {
        pods: problem.viable[pods] & _in_todays_domains(problem, pods) for pods in problem.classes
    }
    if any((narrow[pods] != problem.viable[pods]).any() for pods in problem.classes):
        yield narrow


def assume(problem: Problem, viable: Viable) -> None:
    """Every viable candidate's domain counts, and so there is always an empty host."""
    offered = defaultdict[SpreadTally, list[Host]](list)
    for pods in problem.classes:
        for spread in spreads_of(pods):
            indexes = np.flatnonzero(viable[pods])
            _, firsts = np.unique(problem.signature[indexes], return_index=True)
            offered[spread.tally] += [
                Host(problem.candidates[i], new=True) for i in indexes[firsts]
            ]
    for tally, hosts in offered.items():
        tally.expect(hosts)


def hold_to_real_domains(draft: Draft) -> None:
    """Leave out the pods that kube-scheduler would refuse, given the nodes that are bought."""
    tallies = {spread.tally for pods in draft.problem.classes for spread in spreads_of(pods)}
    has_dropped = True
    while has_dropped:
        hosts = [draft.host_of(bin_) for bin_ in draft.new]
        for tally in tallies:
            tally.expect(hosts)
        has_dropped = draft.drop_what_fails()


def on_fewer_hosts(draft: Draft) -> Iterator[Draft]:
    """Drafts with the same pods in the same zones, divided evenly among fewer nodes.

    With an empty host assumed, a new node takes only `maxSkew` pods. It may take about as many as
    today's nodes have, if every new node gets that many. Other pods' nodes would be empty hosts.
    """
    classes = {pods for bin_ in draft.new for pods in bin_.pods}
    if len(classes) != 1 or not (most := _most_on_a_host(pods := classes.pop())):
        return
    problem = draft.problem
    allowed = draft.viable[pods] & (
        problem.weight == max(problem.weight[b.index] for b in draft.new)
    )
    need = problem.need[pods]
    copies = (problem.room[allowed][:, need > 0] // need[need > 0]).min(axis=1).clip(max=most)
    by_price = copies[np.argsort(problem.price[allowed] / copies, kind="stable")].tolist()
    for each in list(dict.fromkeys(by_price))[:_SIZES_TRIED] if not pods.ports else ():
        yield _divided(draft, pods, each, allowed)


def _in_todays_domains(problem: Problem, pods: EquivalenceClass) -> Flags:
    kept = np.ones(len(problem.candidates), dtype=bool)
    for spread in spreads_of(pods):
        today = spread.tally.eligible.domains
        if spread.key != HOSTNAME and len(today) >= max(spread.constraint.min_domains, 1):
            kept &= np.array([c.labels.get(spread.key) in today for c in problem.candidates], bool)
    return kept


def _most_on_a_host(pods: EquivalenceClass) -> int:
    """0 unless it is more than an empty host allows."""
    most = 0
    for spread in (each for each in spreads_of(pods) if each.key == HOSTNAME):
        counts, today = spread.tally.counts, spread.tally.eligible.domains
        if least := min((counts[domain] for domain in today), default=0):
            most = least + spread.constraint.max_skew
    return most


def _divided(old: Draft, pods: EquivalenceClass, most: int, allowed: Flags) -> Draft:
    problem, draft = old.problem, Draft(old.problem, old.viable)
    totals = Counter[int]()
    for bin_ in old.new:
        totals[problem.signature[bin_.index]] += bin_.pods[pods]
    turns: list[list[Bin]] = []
    for signature, total in totals.items():
        nodes, bins = math.ceil(total / most), []
        for count in ((total + number) // nodes for number in range(nodes)):
            options = allowed & (problem.signature == signature) & draft.within_limits()
            if (options := options & problem.holding(count * problem.need[pods])).any():
                draft.add(pods, bin_ := draft.blank(int(options.argmax())))
                bins.append([bin_] * (count - 1))
        turns.append(_in_turn(bins))
    for other, bin_ in ((p, b) for b in old.existing.values() for p in b.pods.elements()):
        draft.add(other, draft.on_node(bin_.index))
    for bin_ in _in_turn(turns):
        draft.add(pods, bin_)
    return draft


def _in_turn(lists: list[list[Bin]]) -> list[Bin]:
    return [bin_ for row in itertools.zip_longest(*lists) for bin_ in row if bin_]
