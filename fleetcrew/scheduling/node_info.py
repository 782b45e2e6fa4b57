"""A node, or one that could be bought, as the filters see it."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fleetcrew.kube import resources
from fleetcrew.kube.labels import HOSTNAME
from fleetcrew.kube.pod_spec import HostPort
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.taints import Taint
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod

EACH_NODE = "(node)"
"""A topology key by which every node is a domain of its own, whatever its labels."""


@dataclass(eq=False, kw_only=True)
class NodeInfo:
    name: str
    labels: Mapping[str, str]
    taints: Sequence[Taint] = ()
    is_cordoned: bool = False
    is_avoided: bool = False
    room: Amounts
    ports: Counter[HostPort] = field(default_factory=Counter)
    pods: list[Pod] = field(default_factory=list)
    """Those that are bound to it."""
    modelled_on: str = ""
    """For a node that could be bought, the one of today's whose attach limits it would have."""

    @classmethod
    def of(cls, node: Node, *, is_avoided: bool = False) -> "NodeInfo":
        return cls(
            name=node.name,
            labels=node.labels,
            taints=node.spec.taints,
            is_cordoned=node.spec.unschedulable,
            is_avoided=is_avoided,
            room=resources.amounts(node.allocatable()),
        )

    def take(self, request: Mapping[str, int], ports: Sequence[HostPort], count: int = 1) -> None:
        """A negative count gives back."""
        room = self.room
        for name, amount in request.items():
            room[name] = room.get(name, 0) - count * amount
        for port in ports:
            self.ports[port] += count


class Host(NamedTuple):
    """Where a pod is put. Many new nodes can be bought of one NodeInfo."""

    node: NodeInfo
    new: Hashable = None
    """For a new node, what tells it from the others."""

    def domain(self, key: str) -> Hashable:
        """None if the node lacks the key."""
        if key == EACH_NODE or (self.new and key == HOSTNAME):
            return self.new or self.node
        return self.node.labels.get(key)
