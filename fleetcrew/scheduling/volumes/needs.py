from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.selectors import NodeAffinity
from fleetcrew.scheduling.volumes.unbound import UnboundClaim

VOLUME_SLOTS = "volume slots"
"""Counted like a resource. No real resource has a space in its name."""


def slots_of(driver: str) -> str:
    return f"{VOLUME_SLOTS} of {driver}" if driver else VOLUME_SLOTS


class Attachment(NamedTuple):
    driver: str
    volume: str


@dataclass(frozen=True, kw_only=True)
class VolumeNeeds:
    """Without the names of a pod's own claims, so that the replicas of a StatefulSet are equal."""

    node_affinities: tuple[NodeAffinity, ...] = ()
    """The node must match each."""
    unbound: tuple[UnboundClaim, ...] = ()
    """The smallest first, as kube-scheduler binds them."""
    own: tuple[str, ...] = ()
    """The driver of each volume that no other pod mounts."""
    shared: tuple[Attachment, ...] = ()
    """These take one slot of a node, however many pods mount them there."""
    exclusive: tuple[str, ...] = ()
    """Claims that admit one pod, and that other pending pods mount too."""

    @property
    def slots(self) -> Amounts:
        return dict(Counter(map(slots_of, self.own)))

    @property
    def drivers(self) -> set[str]:
        return {*self.own, *(each.driver for each in self.shared)}


NO_VOLUMES = VolumeNeeds()
