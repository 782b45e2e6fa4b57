"""The nodes that could be bought: a pool, a type, an offering and an operating system."""

from dataclasses import dataclass, field

from fleetcrew.kube.labels import (
    CAPACITY_TYPE,
    OS,
    POOL,
    ZONE,
)
from fleetcrew.kube.resources import Amounts
from fleetcrew.planning.prices.money import PriceSource
from fleetcrew.scheduling.node_info import NodeInfo

# No label can hold this, so no selector names a node that does not exist yet.
UNNAMED = "(new)"


@dataclass(eq=False, kw_only=True)
class Candidate(NodeInfo):
    pool: str
    weight: int
    instance_type: str
    price: float
    price_source: PriceSource = "catalog"
    is_available: bool
    capacity: Amounts
    node_labels: dict[str, str]
    """What the node would carry: without the aliases and the hostname, which only match."""
    allocatable: Amounts = field(init=False)
    """Its room before any DaemonSet takes a part."""

    def __post_init__(self) -> None:
        self.allocatable = dict(self.room)

    @property
    def limited_by(self) -> str:
        """The NodePool towards whose limits it counts. A group may only share that pool's name."""
        return self.node_labels.get(POOL, "")

    @property
    def offering(self) -> tuple[str, str, str, str]:
        """Its pool, type, zone and capacity type, by which results name it."""
        labels = self.node_labels
        return self.pool, self.instance_type, labels[ZONE], labels[CAPACITY_TYPE]

    @property
    def rank(self) -> tuple[float | str, ...]:
        own = (self.node_labels[key] for key in (ZONE, CAPACITY_TYPE, OS))
        return (
            self.price,
            self.pool,
            self.instance_type,
            *own,
            str(sorted(self.node_labels.items())),
        )
