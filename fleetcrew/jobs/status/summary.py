"""The sums and grades of one cluster at one moment."""

import functools
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from fleetcrew.jobs.status.grades import Grade
from fleetcrew.jobs.status.result import (
    GradeCount,
    NodeSummary,
    ResourceSums,
    StatusResult,
    UngradedNode,
)
from fleetcrew.kube import resources
from fleetcrew.kube.resources import PODS, Amounts
from fleetcrew.model import node_room
from fleetcrew.model.node_room import NodeRoom


class ResourceSummary:
    """Made afresh by each job, grade table included, so that jobs cannot disturb each other."""

    def __init__(
        self, grades: Sequence[Grade], nodes: Iterable[NodeRoom], requested: Mapping[str, Amounts]
    ) -> None:
        """`requested` is by node, with the unbound pods under the empty name."""
        self.grades = grades
        self._nodes = sorted(nodes, key=attrgetter("name"))
        held = dict(requested)
        self.allocating = held.pop("", {})
        self.allocated: Amounts = {
            name: sum([amounts.get(name, 0) for amounts in held.values()])
            for name in set().union(*held.values())
        }
        self.allocatable = node_room.totals(self._nodes)
        self._held = [(node.allocatable, held.get(node.name, {})) for node in self._nodes]
        self.nodes_in_grade: Counter[int] = Counter()
        self._ungraded: dict[str, str] = {}
        self._grade()

    @cached_property
    def free(self) -> dict[str, Amounts]:
        pairs = zip(self._nodes, self._held, strict=True)
        return {node.name: resources.minus(*held) for node, held in pairs}

    def _free_of(self, name: str) -> list[int]:
        return [room.get(name, 0) - taken.get(name, 0) for room, taken in self._held]

    def _grade(self) -> None:
        """The minima rise with the grades, so a node's scarcest resource decides."""
        met = [len(self.grades)] * len(self._nodes)
        for name in self.grades[0].minimum:
            count_met = functools.partial(bisect_right, [g.minimum[name] for g in self.grades])
            met = list(map(min, met, map(count_met, self._free_of(name))))
        for node, slots, count in zip(self._nodes, self._free_of(PODS), met, strict=True):
            if slots <= 0:
                self._ungraded[node.name] = "NoPodSlots"
            elif not count:
                self._ungraded[node.name] = "Overcommitted"
            else:
                self.nodes_in_grade[self.grades[count - 1].number] += 1

    def unclaimed(self) -> Amounts:
        """The whole cluster's room once every pod, bound or not, has its request."""
        room = resources.minus(resources.amounts(self.allocatable), self.allocated)
        return resources.minus(room, self.allocating)

    def result(self) -> StatusResult:
        return StatusResult(
            node_summary=NodeSummary(
                total_num=len(self._nodes), ready_num=sum(node.is_ready for node in self._nodes)
            ),
            resource_summary=ResourceSums(
                allocatable={name: str(total) for name, total in self.allocatable.items()},
                allocated=resources.written(self.allocated),
                allocating=resources.written(self.allocating),
                allocatable_modelings=[
                    GradeCount(grade.number, self.nodes_in_grade[grade.number])
                    for grade in self.grades
                ],
            ),
            ungraded_nodes=[UngradedNode(name, reason) for name, reason in self._ungraded.items()],
            cordoned_nodes=[node.name for node in self._nodes if node.is_cordoned],
        )
