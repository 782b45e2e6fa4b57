"""A node's price, from the first source that knows its type."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, get_args

from fleetcrew.kube import resources
from fleetcrew.kube.labels import CAPACITY_TYPE, OS, ZONE
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.prices.money import DOLLARS
from fleetcrew.planning.prices.money import PriceSource as PriceSource
from fleetcrew.planning.prices.price_list import ListedType, PriceList
from fleetcrew.planning.prices.rates import Parts, Rates
from fleetcrew.planning.shapes import names

_GPU_MODEL_LABELS = (
    "nvidia.com/gpu.product",
    "karpenter.k8s.aws/instance-gpu-name",
    "eks.amazonaws.com/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
    "cloud.google.com/gke-accelerator",
    "karpenter.azure.com/sku-gpu-name",
)
# A node that shares its GPUs in time reports each of them this many times.
_GPU_SHARES_LABELS = ("nvidia.com/gpu.replicas", "cloud.google.com/gke-max-shared-clients-per-gpu")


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
    currency: str = DOLLARS
    """Of every price in this book. A result gives it beside its `priceSource`."""
    warnings: Sequence[str] = ()
    """What a result that uses these prices should say of them."""

    def of(self, node: Node) -> Price | None:
        """None if the price is unknown, as for a virtual node, whose size is made up."""
        if node_origin.is_virtual(node):
            return None
        if (hourly := self._in_catalog(node)) is not None:
            return Price(hourly, "catalog")
        if (hourly := self._listed(node)) is None:
            return self._estimated(node)
        if _is_billed_for_gpus_apart(node) and (gpus := self.parts_by_rates(node).gpu):
            return Price(hourly + gpus, "rates")
        return Price(hourly, "list")

    def _estimated(self, node: Node) -> Price | None:
        parts = self.parts_by_rates(node)
        if self.currency != DOLLARS and not self.rates.are_own(with_gpus=parts.gpu > 0):
            return None
        return Price(sum(parts), "rates") if any(parts) else None

    def parts_by_rates(self, node: Node) -> Parts:
        parts = self.rates.parts(
            resources.amounts(node.capacity() or node.allocatable()),
            architecture=node_origin.architecture(node),
            capacity_type=node_origin.capacity_type(node),
            gpu_model=next(filter(None, map(node.labels.get, _GPU_MODEL_LABELS)), "")
            or names.gpu_model(node_origin.instance_type(node)),
        )
        return parts._replace(gpu=parts.gpu / _shares_per_gpu(node))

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

    @cached_property
    def _in_lists(self) -> dict[tuple[str | None, str, str], ListedType]:
        """In lower case, since Azure's nodes spell a size in either."""
        return {
            (each.cloud, each.region, name.lower()): listed
            for each in self.lists
            for name, listed in each.types.items()
        }

    def _listed(self, node: Node) -> float | None:
        if node.labels.get(OS) == "windows":  # the lists are for Linux
            return None
        region, name = node_origin.region(node).lower(), node_origin.instance_type(node).lower()
        listed = self._in_lists.get((node_origin.cloud(node), region, name))
        return listed.price(node_origin.capacity_type(node)) if listed else None


def _shares_per_gpu(node: Node) -> int:
    written = (node.labels.get(key, "") for key in _GPU_SHARES_LABELS)
    return max([1, *(int(each) for each in written if each.isdecimal() and len(each) < 10)])


def _is_billed_for_gpus_apart(node: Node) -> bool:
    """Google attaches GPUs to N1 machines, and the type's name and price stay the same."""
    return node_origin.cloud(node) == "gcp" and node_origin.instance_type(node).startswith("n1-")
