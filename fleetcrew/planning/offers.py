from collections.abc import Sequence
from dataclasses import dataclass

from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.pools import NodePool


@dataclass(frozen=True, kw_only=True)
class Offers:
    """What could be bought for a cluster."""

    pools: Sequence[NodePool] = ()
    types: Sequence[InstanceType] = ()
    is_launch: bool = False
    """A launch uses only the pools that have opted in."""
    of_groups: Sequence[Candidate] = ()
    """More nodes like today's, from `groups.as_pools`. Each plan works on copies."""
    group_warnings: Sequence[str] = ()
    """What a result that counts on the groups should say of their prices."""

    def __post_init__(self) -> None:
        for pool in self.pools:
            pool.check()

    @property
    def skipped_pools(self) -> dict[str, str]:
        """Each with its reason, by name."""
        reasons = {pool.name: pool.why_skipped(is_launch=self.is_launch) for pool in self.pools}
        return {name: reason for name, reason in sorted(reasons.items()) if reason}

    @property
    def usable_pools(self) -> list[NodePool]:
        skipped = self.skipped_pools
        return [pool for pool in self.pools if pool.name not in skipped]
