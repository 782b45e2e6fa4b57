"""kube-scheduler's InterPodAffinity filter."""

from collections.abc import Sequence
from typing import NamedTuple

from fleetcrew.scheduling.node_info import Host
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.topology.tally import Tally

OWN_ANTI_AFFINITY = Obstacle("TopologyConflict", "do not meet its pod anti-affinity")
OTHERS_ANTI_AFFINITY = Obstacle("TopologyConflict", "do not meet other pods' anti-affinity")
HAS_ITS_DAEMON = Obstacle("TopologyConflict", "have a pod of this DaemonSet already")
_AFFINITY = Obstacle("TopologyConflict", "do not meet its pod affinity")


class Repulsion(NamedTuple):
    tally: Tally
    obstacle: Obstacle

    @property
    def key(self) -> str:
        return self.tally.key

    def why_not(self, host: Host) -> Obstacle | None:
        return self.obstacle if self.tally.at(host) else None


class Attraction(NamedTuple):
    """One term. Each of a pod's tallies counts the pods that match all of its terms."""

    tally: Tally
    all_tallies: Sequence[Tally]
    matches_itself: bool

    @property
    def key(self) -> str:
        return self.tally.key

    @property
    def is_first(self) -> bool:
        """The first of the pods that are drawn to each other may go to any domain."""
        return self.matches_itself and not any(tally.counts for tally in self.all_tallies)

    def why_not(self, host: Host) -> Obstacle | None:
        count = self.tally.at(host)
        return None if count or (count is not None and self.is_first) else _AFFINITY
