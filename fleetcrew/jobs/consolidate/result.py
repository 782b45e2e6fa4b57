from typing import Literal

import msgspec

from fleetcrew.jobs.result import ClusterResult, Record
from fleetcrew.planning.prices.money import DOLLARS, PriceSource

HOURS_A_MONTH = 730

KeptReason = Literal[
    "NoSaving",
    "EvictionLimit",
    "NoRoom",
    "OptedOut",
    "DisruptionBudget",
    "BarePod",
    "LocalStorage",
    "NotReady",
    "ControlPlane",
    "PoolPolicy",
    "NotLaunched",
    "OnlyReplica",
    "RecentlyFailed",
]
"""The last three only with `Drain`."""


class AddedNode(Record, frozen=True):
    name: str
    node_pool: str
    instance_type: str
    zone: str
    capacity_type: str
    price: float


class PodMove(Record, frozen=True):
    pod: str
    source: str = msgspec.field(name="from")
    to: str


class PlannedStep(Record, frozen=True):
    remove: list[str]
    add: list[AddedNode]
    moves: list[PodMove]
    """In an order in which each pod passes its rules."""
    saving: float


class Kept(Record, frozen=True):
    node: str
    reason: KeptReason
    message: str


class DrainReport(Record, frozen=True):
    """What became of one step that was begun."""

    outcome: Literal["Done", "Stopped"]
    remove: list[str]
    launches: list[str]
    evictions: int
    saving: float
    """As it was planned."""
    message: str


class ConsolidateResult(ClusterResult, frozen=True, kw_only=True):
    current_price: float
    planned_price: float
    price_source: PriceSource | None
    """Null if no node has a price."""
    currency: str = DOLLARS
    evictions: int
    steps: list[PlannedStep]
    """The most saving per eviction first."""
    kept: list[Kept]
    drains: list[DrainReport] | msgspec.UnsetType = msgspec.UNSET
    """Only with `Drain`. It plans anew after each step, and the rest is its first plan."""
    warnings: list[str]

    @property
    def saving(self) -> float:
        return round(self.current_price - self.planned_price, 6)
