from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from fleetcrew.kube.pod_spec import HostPort
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.node_info import NodeInfo
from fleetcrew.scheduling.obstacle import Obstacle

_PORT_TAKEN = Obstacle("HostPortConflict", "have one of its host ports in use")


class Copies(NamedTuple):
    replicas: int
    limited_by: list[str]


def copies(room: Mapping[str, int], request: Mapping[str, int]) -> Copies:
    """Count how often a request goes into some room, and name all that runs out first."""
    # Negative room is none: an overcommitted node must not cancel another node's replicas.
    counts = {name: max(room.get(name, 0), 0) // amount for name, amount in request.items()}
    fewest = min(counts.values())
    return Copies(fewest, sorted(name for name, count in counts.items() if count == fewest))


def insufficient(names: Iterable[str]) -> Obstacle:
    short = tuple(sorted(names))
    return Obstacle("InsufficientResources", f"have insufficient {' and '.join(short)}", short)


def have_conflict(wanted: Iterable[HostPort], taken: Collection[HostPort]) -> bool:
    return any(port.conflicts_with(other) for port in wanted for other in taken)


def resources(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    short = [name for name, amount in pods.request.items() if node.room.get(name, 0) < amount]
    return insufficient(short) if short else None


def host_ports(pods: EquivalenceClass, node: NodeInfo) -> Obstacle | None:
    return _PORT_TAKEN if pods.ports and have_conflict(pods.ports, +node.ports) else None
