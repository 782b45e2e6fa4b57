from typing import Literal

from fleetcrew.jobs.fit.result import Unplaced
from fleetcrew.jobs.provision.growth import NewNodes
from fleetcrew.jobs.result import ClusterResult, Record
from fleetcrew.planning.prices.money import DOLLARS, PriceSource

CheckVerdict = Literal["Runs", "NeedsNodes", "Unknown", "DoesNotRun"]


class CheckedWorkload(Record, frozen=True, kw_only=True):
    name: str
    replicas: int
    on_existing_nodes: int
    """With those that run already and stay."""
    on_new_nodes: int = 0
    by_preemption: int = 0
    """How many more than `onExistingNodes` would run there by preempting. Not part of the sum."""
    unplaced: list[Unplaced] = []
    rollout_stalls: bool = False
    """On today's nodes. A warning says why, and whether new nodes would end it."""


class NotUnderstood(Record, frozen=True):
    name: str
    message: str


class CheckResult(ClusterResult, frozen=True, kw_only=True):
    verdict: CheckVerdict
    workloads: list[CheckedWorkload]
    new_nodes: list[NewNodes]
    total_price: float
    price_source: PriceSource | None
    """Null if nothing is bought."""
    currency: str = DOLLARS
    not_understood: list[NotUnderstood]
    warnings: list[str]

    @property
    def replicas(self) -> int:
        return sum(each.replicas for each in self.workloads)

    @property
    def on_existing_nodes(self) -> int:
        return sum(each.on_existing_nodes for each in self.workloads)

    @property
    def on_new_nodes(self) -> int:
        return sum(each.on_new_nodes for each in self.workloads)

    @property
    def unplaced_replicas(self) -> int:
        return sum(entry.replicas for each in self.workloads for entry in each.unplaced)

    def why_stalled(self, workload: CheckedWorkload) -> str | None:
        start = f"The rollout of {workload.name} stalls"
        return next((each for each in self.warnings if each.startswith(start)), None)
