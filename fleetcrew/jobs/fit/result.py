from fleetcrew.jobs.provision.growth import IfGrown
from fleetcrew.jobs.provision.growth import NewNodes as NewNodes
from fleetcrew.jobs.result import ClusterResult, Record, SkippedNodePool, WhyPending
from fleetcrew.planning.prices.money import DOLLARS, PriceSource


class Unplaced(Record, frozen=True, omit_defaults=True):
    reason: str
    replicas: int
    message: str
    nodes: list[str] = []
    """For a DaemonSet, the nodes on which it would not fit."""


class FitResult(ClusterResult, frozen=True, kw_only=True):
    workload: str = ""
    """As `namespace/Kind/name`."""
    replicas: int
    on_existing_nodes: int
    on_new_nodes: int = 0
    by_preemption: int = 0
    """How many more than `onExistingNodes` would run there by preempting. Not part of the sum."""
    total_price: float = 0.0
    new_nodes: list[NewNodes] = []
    price_source: PriceSource | None = None
    """The weakest that is used, `ifGrown` included. Null in a result without a price."""
    currency: str = DOLLARS
    if_grown: IfGrown | None = None
    unplaced: list[Unplaced]
    why_pending: list[WhyPending] = []
    skipped_node_pools: list[SkippedNodePool] = []
    warnings: list[str]

    @property
    def unplaced_replicas(self) -> int:
        return sum(each.replicas for each in self.unplaced)

    @property
    def rank(self) -> tuple[float, ...]:
        """The best cluster sorts first. One whose groups must grow follows those that need not."""
        grown = self.if_grown
        nowhere = self.unplaced_replicas - (grown.replicas if grown else 0)
        price = self.total_price + (grown.total_price if grown else 0)
        return nowhere, self.unplaced_replicas > 0, price, self.unplaced_replicas
