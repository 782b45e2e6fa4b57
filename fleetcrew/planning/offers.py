from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fleetcrew.errors import quoted
from fleetcrew.kube.labels import OS
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.planning import derived_labels, selection, sizing
from fleetcrew.planning.candidates import Candidate
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.node_classes import NodeClass
from fleetcrew.planning.pools import NodePool
from fleetcrew.planning.prices.money import PriceSource
from fleetcrew.planning.selection import Offer, Skip


@dataclass(frozen=True, kw_only=True)
class Offers:
    """What could be bought for a cluster."""

    pools: Sequence[NodePool] = ()
    types: Sequence[InstanceType] = ()
    is_launch: bool = False
    """A launch uses only the pools that have opted in, and no price that is an estimate."""
    of_groups: Sequence[Candidate] = ()
    """More nodes like today's, from `groups.as_pools`. Each plan works on copies."""
    group_warnings: Sequence[str] = ()
    """What a result that counts on the groups should say of their prices."""
    price_sources: Mapping[str, PriceSource] = field(default_factory=dict)
    """By type, for those that no catalog prices."""
    capacity_types: Container[str] | None = None
    """The only ones to buy. None allows any."""
    excludes: Callable[[Candidate], bool] | None = None
    """True for the nodes that cannot be had, as in a zone that is lost."""
    node_classes: Sequence[NodeClass] = ()
    nodes: Sequence[Node] = ()
    """Today's, as they report themselves. They show what a new node of their type would be."""
    warnings: Sequence[str] = ()

    def __post_init__(self) -> None:
        for pool in self.pools:
            pool.check()

    @cached_property
    def skipped_pools(self) -> dict[str, Skip]:
        """By name."""
        skips = {pool.name: self._why_skipped(pool) for pool in self.pools}
        return {name: skip for name, skip in sorted(skips.items()) if skip}

    @property
    def usable_pools(self) -> list[NodePool]:
        return [pool for pool in self.pools if pool.name not in self.skipped_pools]

    @property
    def unmet_requirement(self) -> str:
        """Of the first pool that the catalog does not serve. Empty if there is none."""
        said = (
            f"NodePool {quoted(n)}: {s.message}" for n, s in self.skipped_pools.items() if s.message
        )
        return next(said, "")

    def price_source(self, type_name: str) -> PriceSource:
        return self.price_sources.get(type_name, "catalog")

    def may_buy(self, type_name: str, capacity_type: str) -> bool:
        is_wanted = self.capacity_types is None or capacity_type in self.capacity_types
        return is_wanted and not (self.is_launch and self.price_source(type_name) == "rates")

    @cached_property
    def stated(self) -> list[Offer]:
        """Each offering with only the labels that the catalog gives it."""
        return [
            Offer(each, offering, own | offering.labels())
            for each in self.types
            for own in map(each.own_labels, each.systems)
            for offering in each.offerings
        ]

    @cached_property
    def labelled(self) -> list[Offer]:
        """Each offering with the labels that its cloud adds, too."""
        zones = derived_labels.Zones(self.nodes)
        derived = {
            each.name: derived_labels.of_type(each, self._running.get(each.name, ()))
            for each in self.types
        }
        return [
            Offer(
                each,
                offering,
                own | derived[each.name] | zones.labels(each.name, own) | offering.labels(),
            )
            for each, offering, own in self.stated
        ]

    def size(self, pool: NodePool, stated: InstanceType, system: str) -> sizing.Size:
        if (key := (pool.name, stated.name, system)) not in self._sizes:
            running = self._running.get(stated.name, ())
            self._sizes[key] = sizing.of(
                stated,
                pool,
                next((c for c in self.node_classes if c.name == pool.ec2_node_class), None),
                [node for node in running if node.labels.get(OS, "linux") == system],
                is_listed=self.price_source(stated.name) == "list",
            )
        return self._sizes[key]

    @cached_property
    def _sizes(self) -> dict[tuple[str, str, str], sizing.Size]:
        return {}

    @cached_property
    def _running(self) -> dict[str, list[Node]]:
        by_type: dict[str, list[Node]] = {}
        for node in self.nodes:
            if not node_origin.is_virtual(node):
                by_type.setdefault(node_origin.instance_type(node), []).append(node)
        return by_type

    def _why_skipped(self, pool: NodePool) -> Skip | None:
        if reason := pool.why_skipped(is_launch=self.is_launch):
            return Skip(reason)
        return selection.why_unusable(pool, self.labelled)
