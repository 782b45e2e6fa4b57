"""A cloud's public prices for one region, as they are cached."""

from fleetcrew.kube.values import Value
from fleetcrew.model.node_origin import Cloud


class ListedType(Value, frozen=True):
    """Hourly, in US dollars, for Linux. None for what the list does not say."""

    on_demand: float | None = None
    spot: float | None = None
    cpus: float | None = None
    memory_gib: float | None = None

    def price(self, capacity_type: str) -> float | None:
        return self.spot if capacity_type == "spot" else self.on_demand


class PriceList(Value, frozen=True):
    cloud: Cloud
    region: str
    fetched_at: float
    types: dict[str, ListedType]
    failed_at: float = 0
    failure: str = ""
    """Why the last download did not replace this list, or left a part of it out."""

    def is_newer_than(self, other: "PriceList | None") -> bool:
        return not other or (self.fetched_at, self.failed_at) > (other.fetched_at, other.failed_at)
