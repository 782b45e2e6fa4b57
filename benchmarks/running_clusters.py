"""Clusters that could be cheaper, a checker of plans for them, and a baseline without our code."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from benchmarks.packing_workloads import (
    ZONES,
    Machine,
    Shape,
    Size,
    Workload,
    node_object,
    pod_object,
)
from benchmarks.packing_yardsticks import InvalidPlanError, first_fit_decreasing, holds, total
from tests.support import placing

_BATCH = 25
_LOOSE_FILL, _FULLEST = 0.6, 0.8
# Karpenter's default budget.
_SHARE_AT_ONCE = 0.1


class Node(NamedTuple):
    machine: Machine
    pods: tuple[tuple[str, Shape], ...] = ()
    load: Size = Size(0, 0, 0, 0)

    def with_pod(self, name: str, shape: Shape) -> "Node | None":
        load = total(self.load, shape.size)
        fits = shape.runs_on(self.machine) and holds(self.machine.room, load)
        return Node(self.machine, (*self.pods, (name, shape)), load) if fits else None


Nodes = dict[str, Node]


def price(nodes: Nodes) -> float:
    return math.fsum(node.machine.price for node in nodes.values())


def thinned(workload: Workload, dice: random.Random) -> Nodes:
    """Bought tightly in small batches, for half as many pods again as are left."""
    pods = [*workload.pods.items()]
    pods += [(f"gone-{name}", shape) for name, shape in dice.sample(pods, len(pods) // 2)]
    dice.shuffle(pods)
    machines, nodes = {each.name: each for each in workload.machines}, list[Node]()
    for start in range(0, len(pods), _BATCH):
        batch = Workload(dict(pods[start : start + _BATCH]), workload.machines)
        for bought in first_fit_decreasing(batch)["nodes"]:
            names = (name.removeprefix("default/") for name in bought["pods"])
            left = [(name, workload.pods[name]) for name in names if name in workload.pods]
            nodes.append(_holding(machines[bought["instanceType"]], left))
    return _named(nodes)


def uniform(workload: Workload, dice: random.Random, cpus: int, count: int | None = None) -> Nodes:
    """Nodes of one general type, filled at random. The workload must not be mixed."""
    general = (m for m in workload.machines if m.capacity[:3] == (cpus * 1000, cpus * 4096, 0))
    machine = min((m for m in general if m.architecture == "amd64"), key=lambda m: m.price)
    load = total(*(shape.size for shape in workload.pods.values()))
    full = max(needed / room for needed, room in zip(load, machine.room, strict=True) if room)
    nodes = [Node(machine)] * (count or math.ceil(full / _LOOSE_FILL))
    assert full < _FULLEST * len(nodes), "the last pods might never find a node"
    for name, shape in sorted(workload.pods.items(), key=lambda pod: pod[1], reverse=True):
        while not (fuller := nodes[index := dice.randrange(len(nodes))].with_pod(name, shape)):
            pass
        nodes[index] = fuller
    return _named(nodes)


def _holding(machine: Machine, pods: Sequence[tuple[str, Shape]]) -> Node:
    return Node(machine, tuple(pods), total(Size(0, 0, 0, 0), *(shape.size for _, shape in pods)))


def _named(nodes: Sequence[Node]) -> Nodes:
    return {f"node-{number:05}": node for number, node in enumerate(nodes)}


def request(nodes: Nodes, machines: tuple[Machine, ...]) -> dict[str, Any]:
    """With no headroom and no least saving, like the baseline."""
    made = Workload({}, machines).request() | {"headroomPercent": 0, "minSavingsPercent": 0}
    for number, (on, node) in enumerate(nodes.items()):
        made["objects"].append(node_object(on, node.machine, ZONES[number % len(ZONES)]))
        for name, shape in node.pods:
            spec = pod_object(name, shape)["spec"]
            made["objects"].append(placing.replica(name, on, spec))
    return made


def checked_price(nodes: Nodes, machines: Sequence[Machine], plan: dict[str, Any]) -> float:
    """The price after a plan, if each step empties its nodes into others that hold the pods."""
    nodes, types, moved = dict(nodes), {each.name: each for each in machines}, Counter[str]()
    for step in plan["steps"]:
        leaving = {
            f"default/{pod[0]}": pod for name in step["remove"] for pod in nodes.pop(name).pods
        }
        nodes |= {new["name"]: Node(types[new["instanceType"]]) for new in step["add"]}
        for move in step["moves"]:
            if not (fuller := nodes[move["to"]].with_pod(*leaving.pop(move["pod"]))):
                raise InvalidPlanError(f"{move['to']} does not hold {move['pod']}")
            nodes[move["to"]] = fuller
            moved[move["pod"]] += 1
        if leaving:
            raise InvalidPlanError(f"{min(leaving)} is left on a node that goes")
    if moved.total() != len(moved) or not math.isclose(
        price(nodes), plan["plannedPrice"], abs_tol=1e-4
    ):
        raise InvalidPlanError("a pod moves twice, or the price is wrong")
    return price(nodes)


def many_into_one(nodes: Nodes, machines: Sequence[Machine], evictions: float) -> float:
    """The price that Karpenter's manner reaches: some nodes go, and at most one cheaper one comes.

    Each round takes the most of the emptiest nodes that can go together, or else any one node.
    """
    by_price = sorted(machines, key=lambda machine: machine.price)
    while True:
        names = sorted(nodes, key=lambda name: len(nodes[name].pods))
        together = [names[:n] for n in range(math.ceil(len(names) * _SHARE_AT_ONCE), 1, -1)]
        for going in (*together, *([name] for name in names)):
            cost = sum(len(nodes[name].pods) for name in going)
            if cost <= evictions and (after := _without(nodes, going, by_price)) is not None:
                nodes, evictions = after, evictions - cost
                break
        else:
            return price(nodes)


def _without(nodes: Nodes, going: Sequence[str], by_price: Sequence[Machine]) -> Nodes | None:
    rest, left = {name: node for name, node in nodes.items() if name not in going}, []
    pods = (pod for name in going for pod in nodes[name].pods)
    for pod in sorted(pods, key=lambda each: each[1], reverse=True):
        if found := next(((n, f) for n, node in rest.items() if (f := node.with_pod(*pod))), None):
            rest[found[0]] = found[1]
        else:
            left.append(pod)
    if not left:
        return rest
    load, most = _holding(by_price[0], left).load, price(nodes) - price(rest) - 1e-9
    for machine in (each for each in by_price if each.price < most):
        if holds(machine.room, load) and all(shape.runs_on(machine) for _, shape in left):
            return rest | {going[0]: _holding(machine, left)}
    return None
