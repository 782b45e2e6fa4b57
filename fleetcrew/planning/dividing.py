"""Divides pods with rules among the domains, so that each domain's share can be packed in bulk."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fleetcrew.planning.draft import Bin, Draft
from fleetcrew.planning.problem import Component, Problem
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_table import Flags
from fleetcrew.scheduling.rules import Rule
from fleetcrew.scheduling.topology.affinity import Repulsion
from fleetcrew.scheduling.topology.spread import Spread


class Cap(NamedTuple):
    """One new node takes at most so many pods of these classes together."""

    classes: frozenset[EquivalenceClass]
    most: int


@dataclass(eq=False)
class Share:
    """Pods of one class that any of these candidates would suit."""

    pods: EquivalenceClass
    allowed: Flags
    count: int = 0
    cap: Cap | None = None
    domain: Hashable = ()
    stand_ins: list[Bin] = field(default_factory=list)
    """For pods with rules, the node on which each is pencilled in."""


Caps = Mapping[EquivalenceClass, Cap | None]


def packable(problem: Problem) -> Caps:
    """The classes with rules that ask no more of a new node than a cap can say."""
    members = defaultdict[Component, list[EquivalenceClass]](list)
    for pods, component in problem.component.items():
        members[component].append(pods)
    return {pods: cap for classes in members.values() for pods, cap in _caps(classes).items()}


def chooses_a_domain(problem: Problem, pods: EquivalenceClass) -> bool:
    """No spread settles its domain, so `divide` takes the first, blind to other pods' nodes."""
    if any(isinstance(rule, Spread) for rule in pods.rules.by_domain):
        return False
    indexes = np.flatnonzero(problem.viable[pods])
    _, firsts = np.unique(problem.signature[indexes], return_index=True)
    return len({_as_seen_by(pods, problem, index) for index in indexes[firsts]}) > 1


def divide(draft: Draft, classes: Sequence[EquivalenceClass], caps: Caps) -> list[Share]:
    """Pods that today's nodes admit meanwhile go there. The others are pencilled in."""
    options = {pods: _options(draft, pods, caps[pods]) for pods in classes}
    turns = defaultdict[Component, list[EquivalenceClass]](list)
    for pods in classes:
        turns[draft.problem.component[pods]].append(pods)
    for waiting in turns.values():
        while waiting:
            before = sum(draft.left[pods] for pods in waiting)
            for pods in waiting:
                _divide_class(draft, pods, options[pods])
            is_stuck = sum(draft.left[pods] for pods in waiting) == before
            waiting[:] = [pods for pods in waiting if draft.left[pods] and not is_stuck]
    return [share for shares in options.values() for share in shares if share.count]


def _caps(classes: Sequence[EquivalenceClass]) -> Caps:
    """Of one component. Empty unless those that keep each other off a node all do so alike."""
    counted = defaultdict[object, set[EquivalenceClass]](set)
    for pods in classes:
        for entry in pods.rules.entries:
            counted[entry].add(pods)
    rivals = {entry: frozenset(found) for entry, found in counted.items()}
    caps: dict[EquivalenceClass, Cap | None] = {}
    for pods in classes:
        rules = [rule for rule in pods.rules.by_node if isinstance(rule, Repulsion | Spread)]
        if pods.ports or pods.after or len(rules) < len(pods.rules.by_node):
            return {}
        binding = [rule for rule in rules if rule.tally.add in rivals]
        among = {rivals[rule.tally.add] for rule in binding}
        if len(among) > 1 or not all(pods in each for each in among):
            return {}
        caps[pods] = Cap(among.pop(), min(map(_most, binding))) if among else None
    is_mutual = all(caps[pods] == cap for cap in set(caps.values()) if cap for pods in cap.classes)
    return caps if is_mutual else {}


def _most(rule: Rule) -> int:
    return rule.constraint.max_skew if isinstance(rule, Spread) else 1


def _options(draft: Draft, pods: EquivalenceClass, cap: Cap | None) -> list[Share]:
    """For each domain, its heaviest pools. The heaviest are first, and then the cheapest."""
    problem, shares = draft.problem, []
    for allowed in _by_domain(draft, pods):
        heaviest = allowed & (problem.weight == problem.weight[allowed].max())
        labels = problem.candidates[int(heaviest.argmax())].labels
        domain = frozenset((rule.key, labels.get(rule.key)) for rule in pods.rules.by_domain)
        shares.append(Share(pods, heaviest, cap=cap, domain=domain or ()))
    return sorted(shares, key=lambda s: (-problem.weight[s.allowed.argmax()], s.allowed.argmax()))


def _by_domain(draft: Draft, pods: EquivalenceClass) -> Iterator[Flags]:
    problem, allowed = draft.problem, draft.viable[pods] & draft.within_limits()
    alike = defaultdict[Hashable, list[int]](list)
    for index in draft.one_per_signature(allowed):
        alike[_as_seen_by(pods, problem, index)].append(problem.signature[index])
    return (allowed & np.isin(problem.signature, each) for each in alike.values())


def _as_seen_by(pods: EquivalenceClass, problem: Problem, candidate: int) -> Hashable:
    return tuple(each.signature(problem.candidates[candidate]) for each in pods.rules.ledgers)


def _divide_class(draft: Draft, pods: EquivalenceClass, options: Sequence[Share]) -> None:
    todays = draft.search_todays_nodes(pods)
    blanks = [draft.blank(int(share.allowed.argmax())) for share in options]
    while draft.left[pods]:
        if (index := todays.find()) is not None:
            draft.add(pods, draft.on_node(index))
            continue
        choice = next((n for n, blank in enumerate(blanks) if draft.allows(pods, blank)), None)
        if choice is None:
            return
        draft.pencil_in(pods, blanks[choice])
        options[choice].stand_ins.append(blanks[choice])
        options[choice].count += 1
        blanks[choice] = draft.blank(blanks[choice].index)
