"""Whom a lifted pod would preempt, chosen as kube-scheduler does: the fewest and the lowest."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from fleetcrew.model.pod import Pod
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.layout import Layout
from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.node_table import Vector

# How many nodes are tried, in all, for a better choice than the first that would do.
_COMPARISONS = 20_000
_COMPARED_AT_ONCE = 50


class Preemption:
    def __init__(self, layout: Layout) -> None:
        """The layout must be unchanged."""
        self._layout, self._comparisons_left = layout, _COMPARISONS
        self._bound = [
            (pods, index)
            for pod, index in layout.place_of.items()
            if not (pods := layout.class_of[pod]).obstacle
        ]
        self._lowest = min((pods.spec.priority for pods, _ in self._bound), default=0)
        self._freeable: dict[int, Vector] = {}
        self._cleared: dict[int, set[int]] = {}

    def begin(self) -> None:
        """Call it for each new question."""
        self._cleared.clear()

    def place(self, alike: Sequence[Pod]) -> Iterator[tuple[Pod, list[Pod]]]:
        """Each pod that gets a node so, with its victims, which are lifted."""
        layout, pods = self._layout, self._layout.class_of[alike[0]]
        if pods.spec.priority <= self._lowest or pods.spec.preemption_policy == "Never":
            return
        queues = [deque(each) for each in layout.table.by_domain(pods, self._hopeful(pods))]
        for pod in alike:
            most = _COMPARED_AT_ONCE if self._comparisons_left > 0 else 1
            if not (found := list(itertools.islice(self._choices(pod, queues), most))):
                return
            self._comparisons_left -= len(found)
            index, victims = min(found, key=lambda choice: _harm(choice[1]))
            for victim in victims:
                layout.lift(victim)
            layout.put(pod, index)
            yield pod, victims

    def _choices(self, pod: Pod, queues: list[deque[int]]) -> Iterator[tuple[int, list[Pod]]]:
        """Drops the nodes that cannot do, but keeps those that a rule may yet allow."""
        for queue in queues:
            position = 0
            while position < len(queue):
                if (victims := self._victims(pod, index := queue[position])) is not None:
                    position += 1
                    yield index, victims
                elif self._is_barred_from_domain(pod, index):
                    break
                else:
                    del queue[position]

    def _is_barred_from_domain(self, pod: Pod, index: int) -> bool:
        layout = self._layout
        return bool(layout.class_of[pod].rules.why_not_in_domain(Host(layout.nodes[index])))

    def _victims(self, pod: Pod, index: int) -> list[Pod] | None:
        layout, priority = self._layout, pod.spec.priority
        lower = [each for each in layout.tenants(index) if each.spec.priority < priority]
        if not lower:
            self._cleared.setdefault(priority, set()).add(index)
        with layout.trial():
            for each in lower:
                layout.lift(each)
            if not layout.takes(pod, index):
                return None
            victims = []
            for each in sorted(lower, key=lambda other: -other.spec.priority):
                mark = layout.mark()
                layout.put(each, index)
                if not layout.takes(pod, index):
                    layout.roll_back(mark)
                    victims.append(each)
            return victims

    def _hopeful(self, pods: EquivalenceClass) -> Vector:
        """The nodes on which the pods of lower priority held enough to begin with."""
        table, priority = self._layout.table, pods.spec.priority
        if priority not in self._freeable:
            self._freeable[priority] = held = np.zeros_like(table.room)
            for other, index in self._bound:
                if other.spec.priority < priority:
                    held[index] += table.need[other]
        held = self._freeable[priority]
        is_enough = (table.room + held >= table.need[pods]).all(axis=1) & held.any(axis=1)
        is_enough[[*table.closed, *self._cleared.get(priority, ())]] = False
        return np.flatnonzero(is_enough & table.admitting(pods))


def _harm(victims: Sequence[Pod]) -> tuple[float, int]:
    return max((pod.spec.priority for pod in victims), default=-np.inf), len(victims)
