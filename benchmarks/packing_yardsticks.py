"""What a plan is held against: a checker, a baseline and a lower bound. None uses the planner."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
from numpy.typing import NDArray

from benchmarks.packing_workloads import ZONES, Machine, Shape, Size, Workload

_TOLERANCE = 1e-6


class InvalidPlanError(Exception):
    pass


def checked_price(workload: Workload, plan: dict[str, Any]) -> float:
    """The plan's price by the catalog, if every pod is on exactly one node that can run it."""
    shapes = {f"default/{name}": shape for name, shape in workload.pods.items()}
    if sorted(name for node in plan["nodes"] for name in node["pods"]) != sorted(shapes):
        raise InvalidPlanError("not every pod is placed exactly once")
    machines, price = {machine.name: machine for machine in workload.machines}, 0.0
    in_zone: Counter[tuple[Shape, str]] = Counter()
    for node in plan["nodes"]:
        machine, pods = machines[node["instanceType"]], [shapes[name] for name in node["pods"]]
        if not all(pod.runs_on(machine) for pod in pods):
            raise InvalidPlanError(f"a {machine.name} has a pod of another architecture")
        if not holds(machine.room, total(*(pod.size for pod in pods))):
            raise InvalidPlanError(f"a {machine.name} is overfull")
        if any(count > 1 for pod, count in Counter(pods).items() if pod.keeps_apart):
            raise InvalidPlanError(f"a {machine.name} has pods that must keep apart")
        in_zone.update((pod, node["zone"]) for pod in pods if pod.spread_as)
        price += machine.price
    for shape in {shape for shape, _ in in_zone}:
        counts = [in_zone[shape, zone] for zone in ZONES]
        if max(counts) - min(counts) > 1:
            raise InvalidPlanError(f"{shape.spread_as} is spread as {counts}")
    if not math.isclose(price, plan["totalPrice"], abs_tol=1e-5):
        raise InvalidPlanError(f"the nodes cost {price:g}, not {plan['totalPrice']}")
    return price


def total(*sizes: Size) -> Size:
    return Size(*map(sum, zip(*sizes, strict=True)))


def holds(room: Size, load: Size) -> bool:
    return (
        load.millicpus <= room.millicpus
        and load.mebibytes <= room.mebibytes
        and load.gpus <= room.gpus
        and load.pods <= room.pods
    )


@dataclass
class _OpenNode:
    options: list[tuple[Machine, Size]]
    """The types that hold its pods, each with its room."""
    load: Size
    pods: list[str]

    def take(self, name: str, shape: Shape) -> bool:
        load = total(self.load, shape.size)
        options = [(m, room) for m, room in self.options if holds(room, load) and shape.runs_on(m)]
        if options:
            self.options, self.load = options, load
            self.pods.append(f"default/{name}")
        return bool(options)


def first_fit_decreasing(workload: Workload, *, remembers: bool = True) -> dict[str, Any]:
    """A plan in the manner of Karpenter.

    The largest pod, by CPU and then memory, goes first, into the first open node that some type
    can still hold. Each node is finally the cheapest type that holds it. Nodes only fill up, so
    one that `remembers` which nodes have refused a shape makes the same plan, and much sooner.
    """
    by_price = [(m, m.room) for m in sorted(workload.machines, key=lambda m: m.price)]
    nodes: list[_OpenNode] = []
    refusals: Counter[Shape] = Counter()
    for name, shape in sorted(workload.pods.items(), key=lambda pod: pod[1], reverse=True):
        if not remembers:
            refusals.clear()
        while refusals[shape] < len(nodes) and not nodes[refusals[shape]].take(name, shape):
            refusals[shape] += 1
        if refusals[shape] == len(nodes):
            nodes.append(_OpenNode(by_price, Size(0, 0, 0, 0), []))
            nodes[-1].take(name, shape)
    bought = [(node.options[0][0], node.pods) for node in nodes]
    return {
        "nodes": [{"instanceType": machine.name, "pods": pods} for machine, pods in bought],
        "totalPrice": sum(machine.price for machine, _ in bought),
    }


def lower_bound(workload: Workload) -> float:
    """The optimum of a linear program that every valid plan satisfies, so that none costs less.

    It buys a fractional number of nodes of each type, and spreads each shape's pods, in fractions,
    over the types that can run one. The pods of a type obey the sum, over its nodes, of the
    `_limits` of one node. Since pods may still be split between nodes, the best plan there is can
    cost more than this: price/bound overstates the distance from it.
    """
    program = highspy.Highs()
    program.silent()
    program.setOptionValue("threads", 1)
    counts = Counter(workload.pods.values())
    for count in counts.values():
        program.addRow(count, count, 0, [], [])
    sizes = np.array([shape.size for shape in counts])
    most = np.array([_most_on_a_node(shape, count) for shape, count in counts.items()])
    limits = []
    for machine in workload.machines:
        room = machine.room
        fits = np.array([s.runs_on(machine) and holds(room, s.size) for s in counts])
        first = program.getNumCol()
        for shape in np.flatnonzero(fits):
            program.addCol(0, 0, highspy.kHighsInf, 1, [shape], [1])
        program.addCol(machine.price, 0, highspy.kHighsInf, 0, [], [])
        if fits.any():
            shares = np.array(list(_limits(room, sizes[fits], most[fits])))
            rows = np.column_stack([shares, np.full(len(shares), -1)])
            limits.append((np.arange(first, program.getNumCol()), rows))
    return _optimum(program, limits)


def _most_on_a_node(shape: Shape, replicas: int) -> int:
    if shape.keeps_apart:
        return 1
    return math.ceil(replicas / len(ZONES)) if shape.spread_as else replicas


def _limits(room: Size, sizes: NDArray[Any], most: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Weights by shape. By each, the pods of one valid node weigh at most 1 together."""
    for have, needs in zip(room, sizes.T, strict=True):
        if have:
            yield needs / have
        # Counted in whole units of any size, the pods take no more than the room has.
        for unit in np.unique(needs[needs > 0]):
            yield (needs // unit) / (have // unit)
    yield from np.diag(1 / most)


def _optimum(program: highspy.Highs, limits: list[tuple[NDArray[Any], NDArray[Any]]]) -> float:
    """Few limits bind, so each type's most broken one is added until none is broken."""
    while True:
        program.run()
        assert program.getModelStatus() == highspy.HighsModelStatus.kOptimal
        amounts, row_count = np.array(program.getSolution().col_value), program.getNumRow()
        price: float = program.getObjectiveValue()
        for columns, rows in limits:
            excess = rows @ amounts[columns]
            if excess.max() > _TOLERANCE:
                program.addRow(-highspy.kHighsInf, 0, len(columns), columns, rows[excess.argmax()])
        if program.getNumRow() == row_count:
            return price
