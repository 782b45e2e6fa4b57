"""A node's price, from the first source that knows its type."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from fleetcrew.kube import resources
from fleetcrew.kube.labels import CAPACITY_TYPE, ZONE
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.prices.price_list import PriceList
from fleetcrew.planning.prices.rates import Parts, Rates

PriceSource = Literal["catalog", "list", "rates"]

_GPU_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "karpenter.k8s.aws/instance-gpu-name",
    "eks.amazonaws.com/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
    "cloud.google.com/gke-accelerator",
    "karpenter.azure.com/sku-gpu-name",
)


class Price(NamedTuple):
    hourly: float
    source: PriceSource


def weakest(sources: Iterable[PriceSource]) -> PriceSource:
    return max(sources, key=get_args(PriceSource).index, default="catalog")


@dataclass(frozen=True, kw_only=True)
class PriceBook:
    catalog: Sequence[InstanceType] = ()
    lists: Sequence[PriceList] = ()
    rates: Rates = field(default_factory=Rates)
    warnings: Sequence[str] = ()
    """What a result that uses these prices should say of them."""

    def of(self, node: Node) -> Price:
        if (hourly := self._in_catalog(node)) is not None:
            return Price(hourly, "catalog")
        if (hourly := self._listed(node)) is not None:
            return Price(hourly, "list")
        return Price(sum(self.parts_by_rates(node)), "rates")

    def parts_by_rates(self, node: Node) -> Parts:
        return self.rates.parts(
            resources.amounts(node.capacity() or node.allocatable()),
            architecture=node_origin.architecture(node),
            capacity_type=node_origin.capacity_type(node),
            gpu_model=next(filter(None, map(node.labels.get, _GPU_MODEL_LABELS)), ""),
        )

    @cached_property
    def _offered(self) -> dict[tuple[str, str], dict[str, float]]:
        """By type and capacity type, then by zone."""
        found: dict[tuple[str, str], dict[str, float]] = {}
        for each in self.catalog:
            for offering in each.offerings:
                labels = offering.labels()
                by_zone = found.setdefault((each.name, labels[CAPACITY_TYPE]), {})
                by_zone[labels[ZONE]] = offering.hourly
        return found

    def _in_catalog(self, node: Node) -> float | None:
        """A catalog is for one region, so its other zones stand in for one that it omits."""
        key = node_origin.instance_type(node), node_origin.capacity_type(node)
        if not (by_zone := self._offered.get(key)):
            return None
        return by_zone.get(node_origin.zone(node), max(by_zone.values()))

    def _listed(self, node: Node) -> float | None:
        where = node_origin.cloud(node), node_origin.region(node)
        for each in (each for each in self.lists if (each.cloud, each.region) == where):
            if listed := each.types.get(node_origin.instance_type(node)):
                return listed.price(node_origin.capacity_type(node))
        return None
