"""A finished plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fleetcrew.model.pod import Pod
from fleetcrew.planning.candidates import Candidate
from fleetcrew.scheduling.obstacle import Obstacle


class NewNode(NamedTuple):
    candidate: Candidate
    pods: Sequence[Pod]
    fill: Mapping[str, float]
    """The share that its pods take of the room beside DaemonSets."""


class LeftOut(NamedTuple):
    pods: Sequence[Pod]
    obstacle: Obstacle
    """Why no new node would help."""
    on_todays_nodes: str = ""
    """Why they do not run now. Empty if the obstacle says it."""

    @property
    def message(self) -> str:
        return "; ".join(filter(None, (self.obstacle.message, self.on_todays_nodes)))


class Waiting(NamedTuple):
    """Pods that do not run unless something is bought."""

    pods: Sequence[Pod]
    message: str
    """Empty in a cluster without nodes."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    new_nodes: Sequence[NewNode]
    on_todays_nodes: Mapping[str, Sequence[Pod]]
    """By node. With the pods that a spread admits there only once the new nodes are up."""
    left_out: Sequence[LeftOut]
    waiting: Sequence[Waiting]
    warnings: Sequence[str]
    ignored_preferences: Sequence[Pod] = ()
    """The pods of which it does not meet every preference."""

    @property
    def pending(self) -> list[Pod]:
        lists = [*self.on_todays_nodes.values(), *(n.pods for n in self.new_nodes)]
        return [pod for pods in (*lists, *(each.pods for each in self.left_out)) for pod in pods]
