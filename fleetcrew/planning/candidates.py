"""The nodes that could be bought: a pool, a type, an offering and an operating system."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fleetcrew.kube.labels import (
    ALIASES,
    CAPACITY_TYPE,
    HOSTNAME,
    OS,
    POOL,
    STARTED,
    ZONE,
    known_labels,
    with_aliases,
)
from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.kube.resources import Amounts
from fleetcrew.planning import catalog
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.pools import NodePool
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
    def rank(self) -> tuple[float | str, ...]:
        own = (self.node_labels[key] for key in (ZONE, CAPACITY_TYPE, OS))
        return (
            self.price,
            self.pool,
            self.instance_type,
            *own,
            str(sorted(self.node_labels.items())),
        )


class _Offer(NamedTuple):
    type: InstanceType
    offering: catalog.Offering
    labels: dict[str, str]


def of(
    pools: Sequence[NodePool], types: Sequence[InstanceType], pending: Sequence[PodSpec]
) -> list[Candidate]:
    """The cheapest first."""
    offers = [
        _Offer(each, offering, each.own_labels(system) | offering.labels())
        for each in types
        for offering in each.offerings
        for system in each.systems
    ]
    defined = {key for offer in offers for key in offer.labels} | {HOSTNAME, *ALIASES}
    offers = [offer for offer in offers if offer.labels[CAPACITY_TYPE] != "reserved"]
    amounts = {each.name: (each.capacity(), each.allocatable()) for each in types}
    found = [
        Candidate(
            name=UNNAMED,
            labels=matched,
            taints=pool.spec.template.spec.taints + offer.type.own_taints(),
            room=dict(amounts[offer.type.name][1]),
            pool=pool.name,
            weight=pool.spec.weight or 0,
            instance_type=offer.type.name,
            price=offer.offering.hourly,
            is_available=offer.offering.is_available,
            capacity=amounts[offer.type.name][0] | {"nodes": 1},
            node_labels=labels,
        )
        for pool in pools
        for offer, labels, matched in _allowed(pool, offers, _free_labels(pool, defined, pending))
    ]
    return sorted(found, key=lambda candidate: candidate.rank)


def _allowed(
    pool: NodePool, offers: Sequence[_Offer], free_labels: Sequence[dict[str, str]]
) -> Iterator[tuple[_Offer, dict[str, str], dict[str, str]]]:
    template = pool.spec.template
    for offer, free in itertools.product(offers, free_labels):
        if any(
            offer.labels.get(key, value) != value for key, value in template.metadata.labels.items()
        ):
            continue
        labels = offer.labels | free | template.metadata.labels | STARTED | {POOL: pool.name}
        matched = with_aliases(known_labels(labels)) | {HOSTNAME: UNNAMED}
        if all(requirement.matches(matched) for requirement in template.spec.requirements):
            yield offer, labels, matched


def _free_labels(
    pool: NodePool, defined: set[str], pending: Sequence[PodSpec]
) -> list[dict[str, str]]:
    """Each choice of values for the keys that the pool requires and nothing else defines."""
    template = pool.spec.template
    options: dict[str, set[str]] = {}
    for required in sorted(template.spec.requirements, key=lambda r: r.operator != "In"):
        key = required.key
        if (
            key in options
            or key in defined
            or key in template.metadata.labels
            or key.startswith("karpenter.")
        ):
            continue
        if required.operator == "In":
            options[key] = set(required.values)
        elif required.operator == "Exists":
            options[key] = {
                "unset",
                *(value for spec in pending for value in _values_named(spec, key)),
            }
    choices = itertools.product(*map(sorted, options.values()))
    return [dict(zip(options, values, strict=True)) for values in choices]


def _values_named(spec: PodSpec, key: str) -> Iterator[str]:
    if key in spec.node_selector:
        yield spec.node_selector[key]
    affinity = spec.node_affinity
    for term in affinity.node_selector_terms if affinity else ():
        for expression in term.match_expressions:
            if (expression.key, expression.operator) == (key, "In"):
                yield from expression.values
