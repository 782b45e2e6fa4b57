from fleetcrew.jobs.result import ClusterResult, Record
from fleetcrew.planning.prices.money import PriceSource


class UsageTaint(Record, frozen=True):
    taint: str
    """As kubectl writes it: `key=value:effect`."""
    nodes: int


class UsageRow(Record, frozen=True, omit_defaults=True):
    """Only a row of nodes has `nodes`, `allocatable`, `schedulable` and `taints`."""

    name: str
    pods: int
    requested: dict[str, str]
    used: dict[str, str] | None
    hourly_price: float | None
    nodes: int | None = None
    allocatable: dict[str, str] | None = None
    schedulable: dict[str, str] | None = None
    taints: list[UsageTaint] | None = None


class UsageResult(ClusterResult, frozen=True):
    """A price is null if that of none of its nodes is known."""

    by: str
    rows: list[UsageRow]
    hourly_price: float | None
    idle_price: float | None
    price_source: PriceSource
    currency: str
    warnings: list[str]
