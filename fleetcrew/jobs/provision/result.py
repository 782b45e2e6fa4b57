import msgspec

from fleetcrew.jobs.provision.growth import IfGrown
from fleetcrew.jobs.result import ClusterResult, Record, SkippedNodePool, WhyPending
from fleetcrew.planning.prices.money import DOLLARS, PriceSource


class PlannedNode(Record, frozen=True):
    node_pool: str
    instance_type: str
    zone: str
    capacity_type: str
    price: float
    labels: dict[str, str]
    pods: list[str]
    fill: dict[str, float]


class ExistingNode(Record, frozen=True):
    name: str
    pods: list[str]


class Unschedulable(Record, frozen=True):
    pod: str
    reason: str
    message: str


class PlanSummary(Record, frozen=True):
    pending: int
    on_new_nodes: int
    on_existing_nodes: int
    unschedulable: int
    new_nodes: int


class LaunchError(Record, frozen=True):
    code: str
    message: str


class LaunchReport(Record, frozen=True):
    id: str
    state: str
    provider_id: str | None = msgspec.field(name="providerID")
    error: LaunchError | None

    @property
    def has_failed(self) -> bool:
        return self.state == "Failed"


class ProvisionResult(ClusterResult, frozen=True, kw_only=True):
    nodes: list[PlannedNode]
    existing_nodes: list[ExistingNode]
    unschedulable: list[Unschedulable]
    why_pending: list[WhyPending] = []
    skipped_node_pools: list[SkippedNodePool]
    ignored_preferences: list[str]
    total_price: float
    price_source: PriceSource | None = None
    """The weakest that is used, `ifGrown` included. Null in a result without a price."""
    currency: str = DOLLARS
    if_grown: IfGrown | None = None
    summary: PlanSummary
    warnings: list[str] = []
    launches: list[LaunchReport] | msgspec.UnsetType = msgspec.UNSET
    """Only in the mode Launch: one for each of `nodes`, in their order."""

    @property
    def is_launch(self) -> bool:
        return self.launches is not msgspec.UNSET

    @property
    def ordered(self) -> list[LaunchReport]:
        """The launches, of which a plan has none."""
        return [] if self.launches is msgspec.UNSET else self.launches

    @property
    def bought(self) -> list[PlannedNode]:
        """The nodes, without those whose launch has failed."""
        failed = {position for position, each in enumerate(self.ordered) if each.has_failed}
        return [node for position, node in enumerate(self.nodes) if position not in failed]
