"""Buys nodes for the lifted pods of a layout, as often as a question needs it.

The planner is more thorough with rules, but reads the whole cluster for each plan.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fleetcrew.kube.labels import ZONE
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import packing, reasons
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.problem import Problem
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.layout import Layout
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.node_table import Flags, Vector, numbered
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.topology.affinity import Attraction, Repulsion
from fleetcrew.scheduling.topology.spread import Spread

Packer = Callable[[packing.Sizes, Vector], list[packing.Column]]

# The packer knows only a class's rules against its own pods, so a few pods may be turned away.
_ROUNDS = 3


class _Group(NamedTuple):
    """Pods that the packer cannot tell apart."""

    need: Vector
    allowed: Flags
    family: Hashable
    most: int
    pods: list[Pod]


class Market:
    def __init__(self, layout: Layout, view: ClusterView, offers: Offers) -> None:
        self._layout, self.problem = layout, Problem(layout, view, offers)
        self.bought: dict[int, Candidate] = {}
        """By the index of the node."""
        candidates = self.problem.candidates
        self._zones = np.array([each.labels.get(ZONE, "") for each in candidates], dtype=object)
        self._domains: dict[tuple[str, ...], list[tuple[Hashable, Flags]]] = {}
        self._limited = {
            (pool, name): np.array(
                [(c.limited_by == pool) * c.capacity.get(name, 0) for c in candidates]
            )
            for pool, left in self.problem.headroom.items()
            for name in left
        }

    def buy(self, lifted: Sequence[Pod], packer: Packer, among: Flags | None = None) -> list[Pod]:
        """Gives the pods that no new node takes."""
        left = list(lifted)
        for _ in range(_ROUNDS):
            if not (left and (groups := self._groups(left, among))):
                break
            planned = self._packed(groups, packer)
            before, left = len(left), self._fill(left, planned)
            if len(left) == before:
                break
        return left

    def charge(self, pool: str, capacity: Mapping[str, int], nodes: int) -> None:
        """Count so many more nodes towards a pool's limits, or fewer."""
        left = self.problem.headroom.get(pool, {})

        def count(more: int) -> None:
            for name in left:
                left[name] -= more * capacity.get(name, 0)

        count(nodes)
        self._layout.on_roll_back(lambda: count(-nodes))

    def add(self, candidate: Candidate) -> int:
        self.bought[index := self._layout.add(candidate)] = candidate
        self._layout.on_roll_back(lambda: self.bought.__delitem__(index))
        self.charge(candidate.limited_by, candidate.capacity, 1)
        return index

    def has_room_for(self, candidate: Candidate) -> bool:
        left = self.problem.headroom.get(candidate.limited_by, {})
        return all(candidate.capacity.get(name, 0) <= amount for name, amount in left.items())

    def why_not(self, pod: Pod, among: Flags | None = None) -> Obstacle:
        """For a pod that `buy` has left."""
        suiting = reasons.suiting(self.problem, self._layout.class_of[pod], among)
        if isinstance(suiting, Obstacle):
            return suiting
        return reasons.CONFLICT if (suiting & self._within_limits()).any() else reasons.AT_LIMITS

    def _within_limits(self) -> Flags:
        allowed = np.ones(len(self.problem.candidates), dtype=bool)
        for (pool, name), taken in self._limited.items():
            allowed &= (taken == 0) | (taken <= self.problem.headroom[pool][name])
        return allowed

    def _groups(self, lifted: Sequence[Pod], among: Flags | None) -> list[_Group]:
        layout, problem = self._layout, self.problem
        on_offer = self._within_limits() if among is None else self._within_limits() & among
        groups: dict[Hashable, _Group] = {}
        with layout.trial():
            for pods, alike in layout.in_turn(lifted):
                if any(isinstance(rule, Attraction) for rule in pods.rules.by_node):
                    continue  # a new node has none of the pods that it is drawn to
                need, (family, most) = problem.need[pods], _cap(pods)
                for allowed, some in self._by_domain(alike, problem.viable[pods] & on_offer):
                    allowed &= problem.weight == problem.weight[allowed].max()
                    key = need.tobytes(), allowed.tobytes(), family
                    new = _Group(need, allowed, family or key, most, [])
                    groups.setdefault(key, new).pods.extend(some)
        return list(groups.values())

    def _by_domain(self, alike: list[Pod], viable: Flags) -> list[tuple[Flags, list[Pod]]]:
        """A pod with rules over zones is given one, its present one if they allow it."""
        layout, rules = self._layout, self._layout.class_of[alike[0]].rules
        if not rules.by_domain:
            return [(viable, alike)] if viable.any() else []
        keys = tuple(sorted({rule.key for rule in rules.by_domain}))
        offered = {d: allowed for d, f in self._in_domains(keys) if (allowed := f & viable).any()}
        chosen = defaultdict[Hashable, list[Pod]](list)
        for pod in alike:
            home = tuple(map(layout.nodes[layout.index_of[pod.node]].labels.get, keys))
            for domain in sorted(offered, key=lambda each: each != home):
                candidate = self.problem.candidates[int(offered[domain].argmax())]
                if not rules.why_not_in_domain(Host(candidate)):
                    layout.pencil_in(pod, candidate)
                    chosen[domain].append(pod)
                    break
        return [(offered[domain], pods) for domain, pods in chosen.items()]

    def _in_domains(self, keys: tuple[str, ...]) -> list[tuple[Hashable, Flags]]:
        if keys not in self._domains:
            values = [tuple(map(each.labels.get, keys)) for each in self.problem.candidates]
            numbers = numbered(values)
            self._domains[keys] = [(v, numbers == n) for n, v in enumerate(dict.fromkeys(values))]
        return self._domains[keys]

    def _packed(self, groups: Sequence[_Group], packer: Packer) -> list[tuple[Flags, list[Pod]]]:
        """The pods of each new node, with the candidates that it could be."""
        sizes = packing.Sizes(
            need=np.array([group.need for group in groups]),
            room=self.problem.room,
            price=self.problem.price,
            allowed=np.array([group.allowed for group in groups]).T,
            family=numbered(group.family for group in groups),
            most=np.array([group.most for group in groups]),
        )
        planned = []
        for _, counts in packer(sizes, np.array([len(group.pods) for group in groups])):
            options = self.problem.holding(counts @ sizes.need)
            options &= sizes.allowed[:, counts > 0].all(axis=1)
            drawn = np.repeat(np.arange(len(groups)), counts).tolist()
            planned.append((options, [groups[number].pods.pop() for number in drawn]))
        return planned

    def _fill(self, lifted: list[Pod], planned: list[tuple[Flags, list[Pod]]]) -> list[Pod]:
        """All nodes come first, since an empty one is a domain too. One that stays empty goes."""
        layout, mark = self._layout, self._layout.mark()
        nodes = [self._add_one(options, pods) for options, pods in planned]
        targets = {p: n for n, (_, pods) in zip(nodes, planned, strict=True) if n for p in pods}
        layout.put_all({pod: targets[pod] for pod in lifted if pod in targets})
        used = [each for n, each in zip(nodes, planned, strict=True) if n and layout.nodes[n].pods]
        if len(used) < len(planned):
            layout.roll_back(mark)
            return self._fill(lifted, used)
        return [pod for pod in lifted if pod not in layout.place_of]

    def _add_one(self, options: Flags, pods: Sequence[Pod]) -> int | None:
        """Of the cheapest, one in the zone that most of its pods leave, so that zones stay even."""
        if not (options := options & self._within_limits()).any():
            return None
        layout, price = self._layout, self.problem.price
        cheapest = np.flatnonzero(options & (price == price[options.argmax()])).tolist()
        homes = Counter(layout.nodes[layout.index_of[p.node]].labels.get(ZONE) for p in pods)
        return self.add(self.problem.candidates[max(cheapest, key=lambda i: homes[self._zones[i]])])


def _cap(pods: EquivalenceClass) -> tuple[Hashable, int]:
    """What limits how many of these pods a new node takes, and to how many."""
    for rule in pods.rules.by_node:
        if isinstance(rule, Repulsion) and pods.rules.ledgers.count(rule.tally) > 1:
            return rule.tally, 1
    if pods.ports:
        return pods.ports, 1
    spreads = (r for r in pods.rules.by_node if isinstance(r, Spread) and r.matches_itself)
    return next(((r.tally, r.constraint.max_skew) for r in spreads), (None, packing.NO_CAP))
