"""The sums and grades of one cluster at one moment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from fleetcrew.jobs.status.grades import Grade
from fleetcrew.jobs.status.result import (
    GradeCount,
    NodeSummary,
    ResourceSums,
    StatusResult,
    UngradedNode,
)
from fleetcrew.kube import quantity, resources
from fleetcrew.kube.quantity import Quantity
from fleetcrew.kube.resources import PODS, Amounts
from fleetcrew.model.node import Node


class ResourceSummary:
    """Made afresh by each job, grade table included, so that jobs cannot disturb each other."""

    def __init__(
        self, grades: Sequence[Grade], nodes: Iterable[Node], requested: Mapping[str, Amounts]
    ) -> None:
        """`requested` is by node, with the unbound pods under the empty name."""
        self.grades = grades
        self._nodes = sorted(nodes, key=lambda node: node.name)
        held = dict(requested)
        self.allocating = held.pop("", {})
        self.allocated: Amounts = {}
        for amounts in held.values():
            resources.add_to(self.allocated, amounts)

        offered = {node.name: node.allocatable() for node in self._nodes}
        self.allocatable = _totals(offered.values())
        self.free = {
            name: resources.minus(resources.amounts(allocatable), held.get(name, {}))
            for name, allocatable in offered.items()
        }
        self.nodes_in_grade: Counter[int] = Counter()
        self._ungraded: dict[str, str] = {}
        for name, free in self.free.items():
            self._grade(name, free)

    def _grade(self, node_name: str, free: Amounts) -> None:
        grade = next((grade for grade in reversed(self.grades) if grade.is_met_by(free)), None)
        if free.get(PODS, 0) <= 0:
            self._ungraded[node_name] = "NoPodSlots"
        elif grade is None:
            self._ungraded[node_name] = "Overcommitted"
        else:
            self.nodes_in_grade[grade.number] += 1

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
            cordoned_nodes=[node.name for node in self._nodes if node.spec.unschedulable],
        )


def _totals(lists: Iterable[Mapping[str, Quantity]]) -> dict[str, Quantity]:
    by_name = defaultdict(list)
    for quantities in lists:
        for name, value in quantities.items():
            by_name[name].append(value)
    return {name: quantity.total(by_name[name]) for name in sorted(by_name)}
