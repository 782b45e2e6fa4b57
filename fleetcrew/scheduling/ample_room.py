"""Whether lifted pods find nodes in any order. A rough test that is quick comes before `TightFit`.

It takes every pod to be as large as the largest of its kind, so it is worked out once for many.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

import numpy as np

from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.layout import Layout
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.node_table import Vector
from fleetcrew.scheduling.rules import Ledger
from fleetcrew.scheduling.tight_fit import CLOSE_LOOKS, Load, TightFit
from fleetcrew.scheduling.topology.affinity import Repulsion
from fleetcrew.scheduling.topology.spread import Spread


class AmpleRoom:
    def __init__(self, layout: Layout) -> None:
        self._layout, self._looks_left = layout, CLOSE_LOOKS

    def is_there_for(self, counts: Mapping[EquivalenceClass, int]) -> bool:
        """Ask before any of the pods is placed."""
        if not (doubtful := self._doubtful(counts)):
            return True
        self._looks_left -= len(doubtful) * (len(self._layout.nodes) + len(counts))
        if self._looks_left < 0:
            return False
        loads = {pods: Load(pods.request, pods=count) for pods, count in counts.items()}
        return all(map(TightFit(self._layout, loads).is_safe, doubtful))

    def _doubtful(self, counts: Mapping[EquivalenceClass, int]) -> list[EquivalenceClass]:
        table, arriving = self._layout.table, Counter[Ledger]()
        kinds, doubtful = defaultdict[Hashable, list[EquivalenceClass]](list), []
        for pods, count in counts.items():
            arriving.update(dict.fromkeys(pods.rules.ledgers, count))
            if _is_plain(pods):
                spreads = tuple(rule.tally.eligible for rule in _spreads(pods))
                kinds[pods.placement, spreads, frozenset(pods.request)].append(pods)
            else:
                doubtful.append(pods)
        load = np.array(list(counts.values()), dtype=float) @ [table.need[pods] for pods in counts]
        for alike in kinds.values():
            first, barred = alike[0], max(_barred(pods, arriving) for pods in alike)
            largest = np.max([table.need[pods] for pods in alike], axis=0)
            if not (
                self._suffice(first, self._layout.roomiest(first), largest, load, barred)
                or self._suffice(first, self._all_nodes(first), largest, load, barred)
            ):
                doubtful += alike
        return doubtful

    def _all_nodes(self, pods: EquivalenceClass) -> list[list[int]]:
        table = self._layout.table
        return table.by_domain(pods, np.flatnonzero(table.admitting(pods)))

    def _suffice(
        self,
        pods: EquivalenceClass,
        queues: Sequence[list[int]],
        largest: Vector,
        load: Vector,
        barred: int,
    ) -> bool:
        """Whether each domain has nodes that the whole load could not all fill."""
        table, wanted, served = self._layout.table, largest > 0, set()
        for queue in queues:
            shares = ((table.room[queue] - largest)[:, wanted] / load[wanted]).min(axis=1)
            if np.sort(shares.clip(min=0))[: max(len(queue) - barred, 0)].sum() > wanted.sum():
                host = Host(self._layout.nodes[queue[0]])
                served.add(tuple(host.domain(rule.key) for rule in _spreads(pods)))
        if not (spreads := _spreads(pods)):
            return bool(served)
        if lacking := {(domain,) for domain in spreads[0].tally.eligible.domains} - served:
            nodes = self._layout.nodes
            others = (node for index, node in enumerate(nodes) if index not in table.closed)
            return not any((node.labels.get(spreads[0].key),) in lacking for node in others)
        return bool(served)


def _spreads(pods: EquivalenceClass) -> list[Spread]:
    return [rule for rule in pods.rules.by_domain if isinstance(rule, Spread)]


def _is_plain(pods: EquivalenceClass) -> bool:
    """At most it keeps off the nodes of certain pods, and spreads over one key."""
    rules = pods.rules
    is_repelled = all(isinstance(rule, Repulsion) for rule in rules.by_node)
    return is_repelled and not pods.ports and len(rules.by_domain) == len(_spreads(pods)) <= 1


def _barred(pods: EquivalenceClass, arriving: Mapping[Ledger, int]) -> int:
    """On how many nodes the pods that repel it can be in the end."""
    tallies = {rule.tally for rule in pods.rules.by_node if isinstance(rule, Repulsion)}
    return sum(len(tally.counts) + arriving[tally] for tally in tallies)
