"""Volumes that only one claim can bind, and claims that only one pod can mount."""

from collections.abc import Hashable, Sequence

from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import EACH_NODE, Host, NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.rules import Ledger
from fleetcrew.scheduling.volumes.unbound import UnboundClaim

_NONE_LEFT = Obstacle("VolumeUnavailable", "have no free volume left for its claim")
_TAKEN = Obstacle("VolumeUnavailable", "cannot have its ReadWriteOncePod claim, which is taken")
_MADE = ""
"""Stands for a volume that is made for its claim."""


def require(classes: Sequence[EquivalenceClass]) -> None:
    bindings, mounts = _Bindings(), Ledger()
    for pods in classes:
        if claims := [claim for claim in pods.volumes.unbound if claim.free_volumes]:
            bindings.claims.update(dict.fromkeys(claims))
            free = _FreeVolumes(bindings, claims)
            pods.rules.require(free)
            pods.rules.count_in(bindings, free.add)
        if pods.volumes.exclusive:
            exclusive = _OnePod(mounts, pods.volumes.exclusive)
            pods.rules.require(exclusive)
            pods.rules.count_in(mounts, exclusive.add)


class _Bindings(Ledger):
    """Counts each volume that is taken, each shared claim that has one, and the pair of the two."""

    def __init__(self) -> None:
        super().__init__()
        self.claims: dict[UnboundClaim, None] = {}

    def signature(self, candidate: NodeInfo) -> Hashable:
        return tuple(
            (claim.can_be_made_on(candidate), *(v.name for v in claim.free_volumes_on(candidate)))
            for claim in self.claims
        )


class _FreeVolumes:
    key = EACH_NODE

    def __init__(self, bindings: _Bindings, claims: Sequence[UnboundClaim]) -> None:
        self._bindings, self._claims = bindings, claims

    def why_not(self, host: Host) -> Obstacle | None:
        return _NONE_LEFT if self._choose(host.node) is None else None

    def add(self, host: Host) -> None:
        for claim, volume in zip(self._claims, self._choose(host.node) or (), strict=False):
            self._bindings.counts[volume] += 1
            if claim.shared_as:
                self._bindings.counts.update([claim.shared_as, (claim.shared_as, volume)])

    def _choose(self, node: NodeInfo) -> list[str] | None:
        """A volume for each claim: the smallest that is free, as kube-scheduler chooses."""
        counts, chosen = self._bindings.counts, list[str]()
        for claim in self._claims:
            options = [volume.name for volume in claim.free_volumes_on(node)]
            options += [_MADE] if claim.can_be_made_on(node) else []
            if claim.shared_as and claim.shared_as in counts:
                usable = (name for name in options if (claim.shared_as, name) in counts)
            else:
                usable = (n for n in options if n == _MADE or not (n in counts or n in chosen))
            if (volume := next(usable, None)) is None:
                return None
            chosen.append(volume)
        return chosen


class _OnePod:
    key = EACH_NODE

    def __init__(self, mounts: Ledger, claims: Sequence[str]) -> None:
        self._mounts, self._claims = mounts, claims

    def why_not(self, _host: Host) -> Obstacle | None:
        return _TAKEN if any(claim in self._mounts.counts for claim in self._claims) else None

    def add(self, _host: Host) -> None:
        self._mounts.counts.update(self._claims)
