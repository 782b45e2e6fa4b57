"""The labels that a new node gets from its cloud, which a catalog need not state."""

import re
from collections.abc import Mapping, Sequence

from fleetcrew.kube.labels import ARCH, OLD_REGION, REGION, ZONE
from fleetcrew.model import node_origin
from fleetcrew.model.node import Node
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.shapes import names

_ZONE_ID = "topology.k8s.aws/zone-id"
# As in us-east-1a, us-central1-a and eastus-1.
_ZONES = {
    "aws": re.compile(r"([a-z]{2}(?:-[a-z]+)+-[0-9]+)[a-z]"),
    "gcp": re.compile(r"([a-z]+-[a-z]+[0-9]+)-[a-z]"),
    "azure": re.compile(r"([a-z]{5,}[0-9]?)-[0-9]"),
}


def may_come_from_nodes(key: str) -> bool:
    """Such a label of a new node changes as other nodes come and go."""
    return key in (REGION, _ZONE_ID) or key.startswith(names.PREFIXES)


def of_type(stated: InstanceType, running: Sequence[Node]) -> dict[str, str]:
    """Running nodes know more than the name tells, though not each of them has these labels."""
    found = names.labels(stated.name, stated.capacity())
    for node in running:
        found |= {
            key: value for key, value in node.labels.items() if key.startswith(names.PREFIXES)
        }
    if not (stated.architecture or ARCH in stated.labels) and (shape := names.shape(stated.name)):
        found[ARCH] = shape.architecture
    return {key: value for key, value in found.items() if key not in stated.labels}


class Zones:
    """What the cluster's nodes show of where they are."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._regions = {
            node_origin.zone(n): node_origin.region(n) for n in nodes if node_origin.region(n)
        }
        self._ids = {node_origin.zone(n): n.labels[_ZONE_ID] for n in nodes if _ZONE_ID in n.labels}
        regions = set(self._regions.values())
        self._only_region = regions.pop() if len(regions) == 1 else ""

    def labels(self, type_name: str, stated: Mapping[str, str]) -> dict[str, str]:
        zone, shape = stated[ZONE], names.shape(type_name)
        named = shape and _ZONES[shape.cloud].fullmatch(zone)
        region = (
            stated.get(OLD_REGION)
            or self._regions.get(zone)
            or (named[1] if named else self._only_region)
        )
        found = {REGION: region, _ZONE_ID: self._ids.get(zone, "")}
        return {key: value for key, value in found.items() if value and key not in stated}
