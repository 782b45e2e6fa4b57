"""A public price list as a catalog, for a cluster that has none."""

from collections.abc import Sequence

from fleetcrew.kube import resources
from fleetcrew.kube.labels import REGION, ZONE
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.planning import catalog
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.pools import NodePool
from fleetcrew.planning.prices.price_list import PriceList
from fleetcrew.planning.shapes import names, reserves


def of(
    lists: Sequence[PriceList], pools: Sequence[NodePool], nodes: Sequence[Node]
) -> list[InstanceType]:
    """A catalog is for one region, so this takes the list of the region with the most nodes."""

    def nodes_of(listed: PriceList) -> list[Node]:
        where = listed.cloud, listed.region
        return [
            node for node in nodes if (node_origin.cloud(node), node_origin.region(node)) == where
        ]

    if not (pools and lists):
        return []
    listed = max(lists, key=lambda each: (len(nodes_of(each)), each.region))
    named = {zone for pool in pools for zone in pool.values_of(ZONE)}
    zones = {zone for zone in named if zone.startswith(listed.region)}
    zones |= set(map(node_origin.zone, nodes_of(listed)))
    found = (_type(listed, name, sorted(zones - {""}) or [""]) for name in sorted(listed.types))
    return [each for each in found if each]


def _type(listed: PriceList, name: str, zones: Sequence[str]) -> InstanceType | None:
    """None where its size or its accelerators are not known, or it has no room for pods."""
    shape, entry = names.shape(name), listed.types[name]
    if not shape or shape.cloud != listed.cloud or (shape.is_accelerated and not shape.gpus):
        return None
    cpus, memory_gib = entry.cpus or shape.cpus, entry.memory_gib or shape.memory_gib
    if not (cpus and memory_gib):
        return None
    memory = reserves.visible_memory(listed.cloud, memory_gib)
    capacity = {"cpu": round(cpus * 1000), "memory": memory, "pods": shape.max_pods}
    if shape.gpus:
        capacity[f"{shape.gpus.maker}.com/gpu"] = shape.gpus.number
    overhead = reserves.overhead(listed.cloud, name, capacity)
    if any(capacity[resource] <= amount for resource, amount in overhead.items()):
        return None
    stated = names.labels(name, capacity | {"memory": round(memory_gib * 2**30)})
    return InstanceType(
        name=name,
        architecture=shape.architecture,
        resources=resources.written(capacity),
        overhead=resources.written(overhead),
        labels={REGION: listed.region} | {k: v for k, v in stated.items() if k.endswith("-memory")},
        offerings=tuple(
            catalog.offering(price, zone, capacity_type)
            for capacity_type in ("on-demand", "spot")
            if (price := entry.price(capacity_type))
            for zone in zones
        ),
    )
