"""New nodes by their kind, and `ifGrown`. The results of `fit` and `provision` share these."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from fleetcrew.jobs.provision import bill
from fleetcrew.jobs.result import Record
from fleetcrew.planning.prices.book import weakest
from fleetcrew.planning.prices.money import PriceSource

if TYPE_CHECKING:  # the planner loads numpy, which a reader of results never needs
    from fleetcrew.planning.candidates import Candidate
    from fleetcrew.planning.growing import Growth
    from fleetcrew.planning.plan import NewNode


class NewNodes(Record, frozen=True):
    node_pool: str
    instance_type: str
    zone: str
    capacity_type: str
    count: int


class IfGrown(Record, frozen=True):
    """How many of the pods that are left out would run if node groups grew, and at what price."""

    replicas: int
    new_nodes: list[NewNodes]
    total_price: float
    price_source: PriceSource

    @property
    def node_count(self) -> int:
        return sum(each.count for each in self.new_nodes)


def by_offering(bought: "Iterable[Candidate]") -> list[tuple[tuple[str, str, str, str], int]]:
    return sorted(Counter(each.offering for each in bought).items())


def counted(nodes: "Sequence[NewNode]") -> list[NewNodes]:
    return [NewNodes(*key, count) for key, count in by_offering(n.candidate for n in nodes)]


def if_grown(growth: "Growth") -> IfGrown | None:
    if not growth.new_nodes:
        return None
    candidates = [node.candidate for node in growth.new_nodes]
    return IfGrown(
        replicas=growth.pods,
        new_nodes=counted(growth.new_nodes),
        total_price=bill.total(each.price for each in candidates),
        price_source=weakest(each.price_source for each in candidates),
    )


def price_source(nodes: "Sequence[NewNode]", grown: IfGrown | None) -> PriceSource | None:
    """The weakest of all that a result uses. None if it has no price."""
    used = [node.candidate.price_source for node in nodes] + ([grown.price_source] if grown else [])
    return weakest(used) if used else None
