"""Node groups as pools: each can grow by more nodes like its own."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from msgspec.structs import replace

from fleetcrew.kube import readable, resources
from fleetcrew.kube.labels import CAPACITY_TYPE, HOSTNAME, OS, POOL, ZONE
from fleetcrew.kube.resources import Amounts
from fleetcrew.kube.taints import Taint
from fleetcrew.model import node_origin, node_template
from fleetcrew.model.node import Node
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import catalog
from fleetcrew.planning.candidates import UNNAMED, Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.prices.book import Price, PriceBook

K = TypeVar("K", bound=Hashable)

# A pool that is skipped for any other reason can still get more of the nodes that it has.
_CLOSED = ("Deleting", "NotReady")


def as_pools(
    view: ClusterView, offers: Offers, book: PriceBook, group_label: str | None = None
) -> Offers:
    """The cluster's own offers, and its groups beside them. No launch may use the result.

    Give the view as it was read: before `starting.as_started`, and before any node is taken away.
    """
    assert not offers.is_launch
    templates = _Templates(view, offers, book)
    growing = (node for node in view.nodes if templates.can_grow(node))
    found = [
        candidate
        for (name, *_), nodes in _by(lambda node: _group(node, group_label), growing).items()
        for candidate in templates.of_group(name, nodes)
    ]
    warnings = list(book.warnings)
    if unpriced := sorted(templates.unpriced):
        warnings.append(
            f"Nodes of {readable.first_few(unpriced)} have no price in {book.currency}, so none "
            "is added. Give a catalog, or `rates` in that currency."
        )
    return dataclasses.replace(offers, of_groups=found, group_warnings=warnings)


def of_capacity_types(grown: Offers, wanted: Container[str], *, only: bool) -> Offers:
    """Without `only`, the other nodes stay on offer for the pods that no wanted one takes."""
    kept = [
        each if each.node_labels[CAPACITY_TYPE] in wanted else dataclasses.replace(each, weight=-1)
        for each in grown.of_groups
        if not only or each.node_labels[CAPACITY_TYPE] in wanted
    ]
    return dataclasses.replace(grown, of_groups=kept)


def _group(node: Node, group_label: str | None) -> tuple[str, Hashable]:
    """Nodes that only a type or a size joins are told apart by their taints and devices too."""
    name = node_origin.group(node, group_label)
    if any(map(node.labels.get, (group_label or "", *node_origin.GROUP_LABELS))):
        return name, node.labels.get(POOL)
    return name, (node_template.lasting_taints([node]), node_template.resource_names(node))


def _machine(node: Node) -> Hashable:
    return (
        node_origin.instance_type(node),
        node_origin.size(node),
        node_origin.capacity_type(node),
        node_origin.architecture(node),
        node.labels.get(OS),
    )


def _by(key: Callable[[Node], K], nodes: Iterable[Node]) -> dict[K, list[Node]]:
    found = defaultdict[K, list[Node]](list)
    for node in nodes:
        found[key(node)].append(node)
    return found


def _settled(nodes: Sequence[Node]) -> Sequence[Node]:
    """A node that is still starting lacks some of its labels."""
    return [node for node in nodes if node.is_ready] or nodes


class _Templates:
    def __init__(self, view: ClusterView, offers: Offers, book: PriceBook) -> None:
        self._book, self._skipped = book, offers.skipped_pools
        self.unpriced: set[str] = set()
        self._pools = {pool.name: pool for pool in offers.pools}
        self._in_catalog = {each.name for each in offers.types}
        self._unavailable = {
            catalog.offering_key(each.name, offering.labels())
            for each in offers.types
            for offering in each.offerings
            if not offering.is_available
        }
        self._drivers = {each.name: len(each.limits) for each in view.csi_nodes}
        self._static_pods = defaultdict[str, Amounts](dict)
        for pod in view.pods:
            if pod.template.daemon_set is None and pod.template.is_tied_to_a_node:
                resources.add_to(self._static_pods[pod.node], pod.template.request)

    def can_grow(self, node: Node) -> bool:
        """False too where the node's NodePool offers that type by itself."""
        if node_origin.is_fixed(node) or not resources.amounts(node.allocatable()).get("cpu"):
            return False
        if (pool := node.labels.get(POOL, "")) in self._skipped:
            return self._skipped[pool].reason not in _CLOSED
        return pool not in self._pools or node_origin.instance_type(node) not in self._in_catalog

    def of_group(self, name: str, nodes: Sequence[Node]) -> Iterator[Candidate]:
        """Each of its kinds of machine in each of its zones."""
        zones = _by(node_origin.zone, nodes)
        if len(zones) > 1:
            zones.pop("", None)  # the cloud has not labelled these yet
        places = [node_template.place_labels(_settled(each)) for each in zones.values()]
        for alike in map(_settled, _by(_machine, nodes).values()):
            template = self._template(alike, _settled(nodes))
            for place in places:
                metadata = replace(template.metadata, labels=template.labels | place)
                if price := self._book.of(placed := replace(template, metadata=metadata)):
                    yield self._candidate(name, placed, price)
                else:
                    self.unpriced.add(name)

    def _template(self, alike: Sequence[Node], group: Sequence[Node]) -> Node:
        """It has the name of the node whose attach limits it takes."""
        model = max(alike, key=lambda node: self._drivers.get(node.name, 0))
        labels = node_template.machine_labels(alike, group)
        taints = node_template.lasting_taints(alike)
        if pool := self._pools.get(labels.get(POOL, "")):
            taints = frozenset(taint for taint in taints if not pool.has_startup_taint(taint))
        capacity = node_template.least([resources.amounts(node.capacity()) for node in alike])
        allocatable = node_template.least([resources.amounts(n.allocatable()) for n in alike])
        static = min((self._static_pods[node.name] for node in alike), key=_pod_count)
        return replace(
            model,
            metadata=replace(model.metadata, labels=labels),
            spec=replace(model.spec, taints=tuple(sorted(taints, key=_in_order))),
            status=replace(
                model.status,
                capacity=resources.written(capacity or allocatable),
                allocatable=resources.written(resources.minus(allocatable, static)),
            ),
        )

    def _candidate(self, group: str, template: Node, price: Price) -> Candidate:
        pool = self._pools.get(template.labels.get(POOL, ""))
        instance_type = node_origin.instance_type(template) or node_origin.size(template)
        offering = {
            ZONE: node_origin.zone(template),
            CAPACITY_TYPE: node_origin.capacity_type(template),
        }
        return Candidate(
            name=UNNAMED,
            labels=template.labels | {HOSTNAME: UNNAMED},
            taints=template.spec.taints,
            room=resources.amounts(template.allocatable()),
            modelled_on=template.name,
            pool=group,
            weight=(pool.spec.weight or 0) if pool else 0,
            instance_type=instance_type,
            price=price.hourly,
            price_source=price.source,
            is_available=catalog.offering_key(instance_type, offering) not in self._unavailable,
            capacity=resources.amounts(template.capacity()) | {"nodes": 1},
            node_labels={OS: "linux"} | template.labels | offering,
        )


def _pod_count(request: Amounts) -> int:
    return request.get(resources.PODS, 0)


def _in_order(taint: Taint) -> tuple[str, str, str]:
    return taint.key, taint.value, taint.effect
