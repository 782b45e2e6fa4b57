"""A node cut down to what a cluster's sums need, with its quantities already read."""

from collections.abc import Sequence
from typing import Self

import msgspec

from fleetcrew.kube import resources
from fleetcrew.kube.quantity import Format, Quantity
from fleetcrew.kube.resources import Amounts
from fleetcrew.model.node import Node


class NodeRoom(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    is_ready: bool
    is_cordoned: bool
    allocatable: Amounts
    formats: dict[str, Format]
    rounded_nanos: dict[str, int]
    """What was added to a quantity to make whole units of it, where anything was."""

    @classmethod
    def of(cls, node: Node) -> Self:
        exact = node.allocatable()
        rounded = {n: -each.nanos % resources.nanos_per_unit(n) for n, each in exact.items()}
        return cls(
            node.name,
            node.is_ready,
            node.spec.unschedulable,
            resources.amounts(exact),
            {name: each.format for name, each in exact.items() if each.nanos},
            {name: nanos for name, nanos in rounded.items() if nanos},
        )


def totals(nodes: Sequence[NodeRoom]) -> dict[str, Quantity]:
    """Exact, and each in the format of the first node that has any."""
    rounded = [node.rounded_nanos for node in nodes if node.rounded_nanos]

    def total(name: str) -> Quantity:
        units = sum([node.allocatable.get(name, 0) for node in nodes])
        nanos = units * resources.nanos_per_unit(name) - sum(each.get(name, 0) for each in rounded)
        if not nanos:
            return Quantity(0)
        return Quantity(nanos, next(n.formats[name] for n in nodes if name in n.formats))

    return {name: total(name) for name in sorted(set().union(*(n.allocatable for n in nodes)))}
