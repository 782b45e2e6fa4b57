"""Which pending pods kube-scheduler might leave out, although some placement has room for all.

It takes pods in the order of their creation, and puts each on the emptiest node. A class is safe if
a node is left for its last pod wherever all the other pending pods go.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.node_table import Vector
from fleetcrew.scheduling.scheduler import Scheduler


def at_risk(scheduler: Scheduler) -> Iterator[EquivalenceClass]:
    """The scheduler must have placed nothing yet."""
    classes = [pods for pods in scheduler.classes if not pods.obstacle]
    for pods in classes:
        if rivals := _rivals(scheduler, pods, classes):
            domains = _domains(scheduler, pods)
            if not all(_keeps_a_node(scheduler, pods, rivals, nodes) for nodes in domains):
                yield pods


def _rivals(
    scheduler: Scheduler, pods: EquivalenceClass, classes: Sequence[EquivalenceClass]
) -> list[EquivalenceClass]:
    """The others that could take its room. Replicas of one workload may be several classes."""
    admitting = scheduler.table.admitting
    return [
        other
        for other in classes
        if other.template.spec is not pods.spec and (admitting(other) & admitting(pods)).any()
    ]


def _domains(scheduler: Scheduler, pods: EquivalenceClass) -> list[list[int]]:
    """A rule among domains may send a pod to any one of them, so each must keep a node."""
    return [
        [i for i in nodes if not pods.rules.why_not_on_node(Host(scheduler.nodes[i]))]
        for nodes in scheduler.table.with_room(pods)
    ]


def _keeps_a_node(
    scheduler: Scheduler,
    pods: EquivalenceClass,
    rivals: Sequence[EquivalenceClass],
    nodes: Sequence[int],
) -> bool:
    table, own = scheduler.table, len(pods.pods) - 1
    need = table.need[pods]
    wanted = need > 0
    spare = (table.room[list(nodes)] - need)[:, wanted]
    load: Vector = sum((len(each.pods) * table.need[each] for each in rivals), own * need)
    # The least share of the others' whole load that fills a node too far, in any one resource.
    shares = (spare + 1) / np.maximum(load[wanted], 1e-9)
    costs = np.sort(shares.min(axis=1, initial=np.inf))
    if pods.ports or pods.rules.by_node:
        related = set(pods.rules.ledgers)
        blocking = (e for e in rivals if e.ports or not related.isdisjoint(e.rules.ledgers))
        costs = costs[: max(len(costs) - own - sum(len(each.pods) for each in blocking), 0)]
    return bool(costs.sum() > (shares <= 1).any(axis=0).sum() or (costs > 1).any())
