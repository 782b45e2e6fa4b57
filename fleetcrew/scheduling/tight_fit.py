"""Which pending pods kube-scheduler might leave out, although some placement has room for all.

It takes pods in the order of their creation, and each goes to one of the emptiest nodes. A class is
safe if a node is left for its last pod wherever all the other pending pods go. The test is
sufficient and not necessary, so a class that it does not clear may well run.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fleetcrew.kube.resources import Amounts
from fleetcrew.scheduling import filters
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.node_table import Vector
from fleetcrew.scheduling.rules import Rule
from fleetcrew.scheduling.scheduler import Scheduler
from fleetcrew.scheduling.topology.affinity import Attraction, Repulsion
from fleetcrew.scheduling.topology.spread import Spread

# Shares that add up to exactly one must not pass by an error of rounding.
_ROUNDING = 1e-9
CLOSE_LOOKS = 1_000_000
"""It looks at every node for every class. A caller with more looks to pay calls the fit tight."""


class Load(NamedTuple):
    """The most that the pods of a class may take."""

    request: Amounts
    surge: int = 0
    """How many of its pods may still need a node once as many as the class has are running."""
    pods: int | None = None
    """How many of its pods are to be placed, if not all."""


class TightFit:
    def __init__(self, scheduler: Scheduler, loads: Mapping[EquivalenceClass, Load]) -> None:
        """The scheduler must have placed nothing yet."""
        self._scheduler, self._table, self._loads = scheduler, scheduler.table, loads
        names = scheduler.table.resources
        self._sizes: dict[EquivalenceClass, Vector] = {
            pods: np.maximum(self._table.need[pods], [load.request.get(name, 0) for name in names])
            for pods, load in loads.items()
        }
        self._counts = {pods: load.pods or len(pods.pods) for pods, load in loads.items()}

    def at_risk(self) -> Iterator[EquivalenceClass]:
        return (pods for pods in self._loads if not self.is_safe(pods))

    def could_crowd_out(self, daemon: EquivalenceClass, index: int, needed: Amounts) -> bool:
        """Whether the pending pods could leave less than is needed on a DaemonSet's node."""
        node = self._scheduler.nodes[index]
        left = {name: node.room.get(name, 0) - amount for name, amount in needed.items() if amount}
        for pods, load in self._loads.items():
            if self._table.admitting(pods)[index] and not _may_preempt(daemon, pods):
                if pods.ports and daemon.ports:
                    return True
                count = 1 if pods.ports else self._counts[pods]
                left = {name: n - count * load.request.get(name, 0) for name, n in left.items()}
        is_taken = filters.first_obstacle(filters.ROOM, daemon, node)
        return bool(is_taken) or any(amount < 0 for amount in left.values())

    def is_safe(self, pods: EquivalenceClass) -> bool:
        admitting = self._table.admitting
        others = {e: n for e, n in self._counts.items() if (admitting(e) & admitting(pods)).any()}
        others[pods] = self._counts[pods] - 1 + self._loads[pods].surge
        rules = pods.rules.by_domain + pods.rules.by_node
        steering = [rule for rule in rules if isinstance(rule, Spread | Attraction)]
        barring = [rule for rule in rules if not isinstance(rule, Spread | Attraction)]
        nodes = [
            index
            for indexes in self._table.with_room(pods)
            for index in indexes
            if not filters.first_obstacle(filters.ROOM, pods, self._scheduler.nodes[index])
            and not any(rule.why_not(self._host(index)) for rule in barring)
        ]
        if len(steering) > 1 or not nodes:
            return False
        if not steering:
            return self._keeps_a_node(pods, barring, others, nodes)
        return self._keeps_each_domain(pods, steering[0], barring, others, nodes)

    def _keeps_each_domain(
        self,
        pods: EquivalenceClass,
        rule: Spread | Attraction,
        barring: Sequence[Rule],
        others: Mapping[EquivalenceClass, int],
        nodes: Sequence[int],
    ) -> bool:
        """The rule may send a pod to any one of them."""
        with_room = self._by_domain(rule.key, nodes)
        if isinstance(rule, Attraction):
            admitting = np.flatnonzero(self._table.admitting(pods)).tolist()
            drawn = [i for i in admitting if not rule.why_not(self._host(i))]
            if drawn and not rule.is_first:
                return self._keeps_a_node(pods, barring, others, sorted(set(drawn) & set(nodes)))
            domains = frozenset(self._by_domain(rule.key, admitting))
        else:
            domains = frozenset(rule.tally.eligible.domains)
            if len(domains) < rule.constraint.min_domains:
                return False
            if not (domains := domains - self._closed_domains(rule.key)):
                return False
            # The emptiest domain is always allowed, and has no more than the average.
            counted = sum(n for each, n in others.items() if rule.tally in each.rules.ledgers)
            average = (rule.tally.counts.total() + counted) // len(domains)
            if rule.matches_itself:
                others = {**others, pods: min(others[pods], average)}
        return all(self._keeps_a_node(pods, barring, others, with_room[each]) for each in domains)

    def _closed_domains(self, key: str) -> set[Hashable]:
        """No pod goes there in any order, so they limit all orders alike."""
        closed = self._table.closed
        others = (index for index in range(len(self._scheduler.nodes)) if index not in closed)
        return set(self._by_domain(key, closed)).difference(closed and self._by_domain(key, others))

    def _keeps_a_node(
        self,
        pods: EquivalenceClass,
        barring: Sequence[Rule],
        others: Mapping[EquivalenceClass, int],
        nodes: Sequence[int],
    ) -> bool:
        need = self._table.need[pods]
        wanted = need > 0
        sizes = np.array([self._sizes[each] for each in others])[:, wanted]
        load = np.array(list(others.values()), dtype=float) @ sizes
        # What others must put on a node to keep the pod off it. They come in whole steps.
        step = np.maximum(np.gcd.reduce(sizes), 1)
        filling = ((self._table.room[list(nodes)] - need)[:, wanted] // step + 1) * step
        shares = filling / np.maximum(load, _ROUNDING)
        scarce = (shares <= 1 + _ROUNDING).any(axis=0)
        costs = shares.min(axis=1, initial=np.inf)
        # A pod that shuts it out of a domain by a rule or a port needs no more than to be there.
        shutting = self._shutting(pods, barring, others)
        if wide := {rule.key for rule in pods.rules.by_domain if rule in barring}:
            if len(wide) > 1:
                return False
            cost_of = dict(zip(nodes, costs, strict=True))
            domains = self._by_domain(wide.pop(), nodes)
            costs = np.array([sum(map(cost_of.__getitem__, each)) for each in domains.values()])
        costs = np.sort(costs)[: max(len(costs) - shutting, 0)]
        return bool(costs.sum() > scarce.sum() + _ROUNDING)

    @staticmethod
    def _shutting(
        pods: EquivalenceClass, barring: Sequence[Rule], others: Mapping[EquivalenceClass, int]
    ) -> int:
        repelling = {rule.tally for rule in barring if isinstance(rule, Repulsion)}
        has_other_rules = not all(isinstance(rule, Repulsion) for rule in barring)
        read = set(pods.rules.ledgers) if has_other_rules else repelling
        return sum(
            count
            for each, count in others.items()
            if (each.ports and pods.ports) or not read.isdisjoint(each.rules.ledgers)
        )

    def _by_domain(self, key: str, nodes: Iterable[int]) -> dict[Hashable, list[int]]:
        found = defaultdict[Hashable, list[int]](list)
        for index in nodes:
            found[self._host(index).domain(key)].append(index)
        return found

    def _host(self, index: int) -> Host:
        return Host(self._scheduler.nodes[index])


def _may_preempt(pods: EquivalenceClass, other: EquivalenceClass) -> bool:
    return pods.spec.priority > other.spec.priority and pods.spec.preemption_policy != "Never"
