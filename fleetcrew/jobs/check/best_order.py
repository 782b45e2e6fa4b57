"""The rollouts that stall even if controllers and scheduler act in their best order.

In that order, all else that the release frees is free at once, and nothing else takes room. A
rollout then stalls if it cannot start, or if too few new pods fit beside some number of old ones,
whichever old ones those are.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fleetcrew.jobs.check.rollouts import Rollout
from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import MAX_REPLICAS
from fleetcrew.scheduling import filters
from fleetcrew.scheduling.admission.quotas import Creation, Quotas
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.filters import room
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler
from fleetcrew.scheduling.topology.affinity import Attraction
from fleetcrew.scheduling.topology.spread import Spread


class BestOrder:
    def __init__(
        self, rollouts: Sequence[Rollout], emptiest: ClusterView, options: Options
    ) -> None:
        """The view has none of the pods that the release may remove, and none that it adds."""
        self._rollouts = rollouts
        self._quotas = {name: Quotas(emptiest, name) for name in {e.namespace for e in rollouts}}
        both = [pod for rollout in rollouts for pod in (*rollout.old, *rollout.new)]
        view = dataclasses.replace(emptiest, pods=[*emptiest.pods, *both])
        self._scheduler = Scheduler(view, options)
        self._indexes = {node.name: n for n, node in enumerate(self._scheduler.nodes)}
        classes = {pod: pods for pods in self._scheduler.classes for pod in pods.pods}
        self._classes = {each: classes[each.new[0]] for each in rollouts if each.new}
        self._present = set(rollouts)

    def stalled(self) -> set[Rollout]:
        # Rollouts that cannot start may hold each other up, so one that can start frees others.
        self._keep({each for each in self._rollouts if len(each.old) <= each.least_available})
        while moving := {each for each in self._present if self._could_start(each)}:
            self._keep(self._present - moving)
        others = (each for each in self._rollouts if each not in self._present)
        return self._present | {each for each in others if self._stalls_midway(each)}

    def _keep(self, rollouts: set[Rollout]) -> None:
        for rollout in self._present - rollouts:
            self._count(rollout.old, -1)
        self._present = rollouts

    def _count(self, pods: Sequence[Pod], count: int) -> None:
        for pod in (pod for pod in pods if pod.node in self._indexes):
            self._scheduler.count_bound([pod], self._indexes[pod.node], count)

    def _could_start(self, rollout: Rollout) -> bool:
        if rollout.grows and rollout.least_available < rollout.replicas:
            return True  # further pods of the old revision let the first ones go
        if rollout not in self._classes:
            return not rollout.is_refused_outright
        if not self._quota_room(rollout, self._quotas_left(rollout), 0):
            return False
        pods = self._classes[rollout]
        if pods.obstacle:
            return pods.obstacle.reason == "UnsupportedConstraint"
        nodes = np.flatnonzero(self._scheduler.table.admitting(pods)).tolist()
        is_drawn = bool(pods.spec.affinity.pod_affinity.required)  # to pods that may yet come
        if rollout.grows or is_drawn or self._may_preempt(pods):
            return any(self._capacity(pods, index) for index in nodes)
        return any(not self._scheduler.why_not(pods, index) for index in nodes)

    def _stalls_midway(self, rollout: Rollout) -> bool:
        """The last of so many old pods goes only once enough new ones run beside them."""
        levels = range(1, min(len(rollout.old), rollout.least_available) + 1)
        pods = self._classes.get(rollout)
        if pods is None:
            return bool(levels) and rollout.is_refused_outright
        if pods.obstacle:
            return bool(levels) and pods.obstacle.reason != "UnsupportedConstraint"
        fitting, quotas = self._fitting_beside_old(rollout, pods), self._quotas_left(rollout)
        return any(
            min(fitting[old], self._quota_room(rollout, quotas, old))
            <= rollout.least_available - old
            for old in levels
        )

    def _fitting_beside_old(self, rollout: Rollout, pods: EquivalenceClass) -> list[float]:
        """For each number of old pods, the most new ones that the nodes could hold."""
        admitting = self._scheduler.table.admitting(pods)
        free = {i: self._capacity(pods, i) for i in np.flatnonzero(admitting).tolist()}
        least_lost = np.zeros(len(rollout.old) + 1)
        if not rollout.grows and len({pod.template for pod in rollout.old}) == 1:
            by_node = defaultdict[int, list[Pod]](list)
            for pod in rollout.old:
                by_node[self._indexes.get(pod.node, -1)].append(pod)
            least_lost[1:] = np.inf
            for index, old in by_node.items():
                before = least_lost.copy()
                for count, pod in enumerate(old, 1):
                    self._count([pod], 1)
                    lost = free[index] - self._capacity(pods, index) if index in free else 0
                    least_lost[count:] = np.minimum(least_lost[count:], before[:-count] + lost)
                self._count(old, -1)
        total = sum(free.values())
        return [total - lost for lost in least_lost.tolist()]

    def _capacity(self, pods: EquivalenceClass, index: int) -> int:
        """No fewer than could run on an admitting node, wherever other pods go."""
        node = self._scheduler.nodes[index]
        if self._may_preempt(pods, index):
            return MAX_REPLICAS
        rules = pods.rules.by_domain + pods.rules.by_node
        barring = (rule for rule in rules if not isinstance(rule, Spread | Attraction))
        is_barred = any(rule.why_not(Host(node)) for rule in barring)
        if is_barred or filters.first_obstacle(filters.ROOM, pods, node):
            return 0
        return 1 if _is_one_to_a_node(pods) else room.copies(node.room, pods.request).replicas

    def _may_preempt(self, pods: EquivalenceClass, index: int | None = None) -> bool:
        nodes = self._scheduler.nodes if index is None else [self._scheduler.nodes[index]]
        priorities = (pod.spec.priority for node in nodes for pod in node.pods)
        is_above = any(priority < pods.spec.priority for priority in priorities)
        return is_above and pods.spec.preemption_policy != "Never"

    def _quotas_left(self, rollout: Rollout) -> Quotas:
        quotas = self._quotas[rollout.namespace].copy()
        for each in (each for each in self._present if each.namespace == rollout.namespace):
            for pod in each.old:
                quotas.charge(Creation(pod.template))
        return quotas

    @staticmethod
    def _quota_room(rollout: Rollout, quotas: Quotas, own_old: int) -> float:
        """How many new pods they admit beside so many more of its old ones."""
        most = 0.0
        for old in {pod.template for pod in rollout.old}:
            left = quotas.copy()
            left.charge(Creation(old), own_old)
            rooms = left.rooms(Creation(rollout.new[0].template))
            most = max(most, min((each.replicas for each in rooms), default=np.inf))
        return most


def _is_one_to_a_node(pods: EquivalenceClass) -> bool:
    return bool(pods.ports) or any(
        term.topology_key == HOSTNAME
        and not (term.namespaces or term.namespace_selector or term.mismatch_label_keys)
        and term.label_selector is not None
        and term.label_selector.matches(pods.template.labels)
        for term in pods.spec.affinity.pod_anti_affinity.required
    )
