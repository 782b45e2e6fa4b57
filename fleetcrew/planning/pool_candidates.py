"""The candidates that NodePools make of a catalog."""

from collections.abc import Iterable, Sequence

from fleetcrew.kube.labels import CAPACITY_TYPE, OS
from fleetcrew.kube.pod_spec import PodSpec
from fleetcrew.planning import selection
from fleetcrew.planning.candidates import UNNAMED, Candidate
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.pools import NodePool


def of(offers: Offers, pending: Sequence[PodSpec]) -> list[Candidate]:
    """The cheapest first."""
    found = [
        candidate
        for pool in offers.usable_pools
        for candidate in of_pool(offers, pool, selection.allowed(pool, offers.labelled, pending))
    ]
    return sorted(found, key=lambda candidate: candidate.rank)


def of_pool(offers: Offers, pool: NodePool, choices: Iterable[selection.Choice]) -> list[Candidate]:
    return [
        Candidate(
            name=UNNAMED,
            labels=matched,
            taints=pool.spec.template.spec.taints + offer.type.own_taints(),
            room=dict(size.allocatable),
            pool=pool.name,
            weight=pool.spec.weight or 0,
            instance_type=offer.type.name,
            price=offer.offering.hourly,
            price_source=offers.price_source(offer.type.name),
            is_available=offer.offering.is_available,
            capacity=size.capacity | {"nodes": 1},
            node_labels=labels,
        )
        for offer, labels, matched in choices
        if offers.may_buy(offer.type.name, labels[CAPACITY_TYPE])
        for size in [offers.size(pool, offer.type, labels[OS])]
    ]
