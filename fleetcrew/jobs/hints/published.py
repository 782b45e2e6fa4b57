"""Machine states as nodes publish them. A broken object spoils only its own node."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, get_args

from fleetcrew.errors import JobError, invalid, quoted
from fleetcrew.jobs.hints.machine import Machine, Numa, Policy, Scope, Supply, Topology
from fleetcrew.kube import resources
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.values import ApiType

NRT = ApiType(
    "topology.node.k8s.io",
    "v1alpha2",
    "NodeResourceTopology",
    "noderesourcetopologies",
    namespaced=False,
)
CNR = ApiType(
    "node.katalyst.kubewharf.io",
    "v1alpha1",
    "CustomNodeResource",
    "customnoderesources",
    namespaced=False,
)
TYPES = (CNR, NRT)
"""For one node, the first that has NUMA nodes counts."""

_OLD_POLICIES = {
    "SingleNUMANode": "single-numa-node",
    "Restricted": "restricted",
    "BestEffort": "best-effort",
    "Numeric": "numeric",
}
_OLD_POLICY = re.compile(f"({'|'.join(_OLD_POLICIES)})(ContainerLevel|PodLevel)?")
# Firmware gives 10 to a node itself, a little more within a socket, and 20 or more across.
_CROSS_SOCKET_COST = 20
# Zones repeat a few amounts. Longer text is not remembered, so that the cache stays small.
_SHORT_TEXT = 64


def read(api_type: ApiType, item: dict[str, Any]) -> Topology | None:
    """None if the object has no NUMA nodes."""
    fields = Fields(item)
    try:
        found = _READERS[api_type](fields)
        return found and found._replace(version=fields.at("metadata").text("resourceVersion"))
    except JobError as error:
        return Topology(None, problem=f"{api_type.kind}: {error}")


def _policy_and_scope(old_name: object) -> tuple[str, str]:
    if not (parts := _OLD_POLICY.fullmatch(str(old_name))):
        return "none", "container"
    return _OLD_POLICIES[parts[1]], "pod" if parts[2] == "PodLevel" else "container"


def _id_of(zone: Fields, prefix: str) -> int:
    if not (parts := re.fullmatch(f"{prefix}([0-9]{{1,9}})", zone.text("name"))):
        raise invalid(f"{zone.path}: the name {quoted(zone.text('name'))} is not {prefix}<id>")
    return int(parts[1])


def _of_nrt(item: Fields) -> Topology | None:
    if not (zones := [zone for zone in item.each("zones") if zone.text("type") == "Node"]):
        return None
    old_names = item.raw.get("topologyPolicies")
    policy, scope = _policy_and_scope(
        old_names[0] if old_names and isinstance(old_names, list) else ""
    )
    attributes = {entry.text("name"): entry.text("value") for entry in item.each("attributes")}
    if attributes.get("topologyManagerPolicy") in get_args(Policy):
        policy = attributes["topologyManagerPolicy"]
    if attributes.get("topologyManagerScope") in get_args(Scope):
        scope = attributes["topologyManagerScope"]
    sockets = _sockets(zones)
    numa_nodes = [
        Numa(_id_of(z, "node-"), sockets[z.text("name")], _nrt_supplies(z)) for z in zones
    ]
    machine = Machine.of("kubelet", policy, scope, numa_nodes)
    return Topology(machine, fingerprint=attributes.get("nodeTopologyPodsFingerprint", ""))


def _nrt_supplies(zone: Fields) -> tuple[Supply, ...]:
    by_name = {entry.text("name"): entry.raw for entry in zone.each("resources")}
    return tuple(_nrt_supply(name, entry) for name, entry in by_name.items())


def _nrt_supply(name: str, entry: dict[str, Any]) -> Supply:
    written = {part: entry.get(part) for part in ("capacity", "allocatable", "available")}
    if all(
        isinstance(each, str) and len(each) <= _SHORT_TEXT for each in (name, *written.values())
    ):
        return _remembered_supply(name, **written)
    return Supply.of(name, written)


@functools.lru_cache(maxsize=4096)
def _remembered_supply(name: str, **written: str) -> Supply:
    return Supply.of(name, written)


def _sockets(zones: list[Fields]) -> dict[str, str]:
    """The exporters publish no sockets, so they are guessed from the distances between zones."""
    if all(zone.text("parent") for zone in zones):
        return {zone.text("name"): zone.text("parent") for zone in zones}
    groups = {zone.text("name"): {zone.text("name")} for zone in zones}
    for zone in zones:
        for cost in zone.each("costs"):
            own, other = groups[zone.text("name")], groups.get(cost.text("name"))
            if other and other is not own and cost.integer("value") < _CROSS_SOCKET_COST:
                groups |= dict.fromkeys(joined := own | other, joined)
    return {name: min(group) for name, group in groups.items()}


def _numa_zones(zones: list[Fields], socket: str | None) -> Iterator[tuple[Fields, str | None]]:
    for zone in zones:
        if zone.text("type") == "Numa":
            yield zone, socket
        inner = zone.text("name") if zone.text("type") == "Socket" else socket
        yield from _numa_zones(zone.each("children"), inner)


def _of_cnr(item: Fields) -> Topology | None:
    status, numa_nodes = item.at("status"), []
    records: dict[str, Any] = defaultdict(lambda: {None: defaultdict(dict)})
    for zone, socket in _numa_zones(status.each("topologyZone"), None):
        numa_id, taken = _id_of(zone, ""), dict[str, int]()
        for allocation in zone.each("allocations"):
            requests = resources.amounts(resources.read(allocation.at("requests").raw))
            resources.add_to(taken, requests)
            record = records[allocation.text("consumer").rpartition("/")[2]][None]
            for name, amount in requests.items():
                record[name][numa_id] = record[name].get(numa_id, 0) + amount
        parts = {part: zone.at("resources", part).raw for part in ("capacity", "allocatable")}
        supplies = tuple(
            Supply.of(
                name, {part: listed.get(name) for part, listed in parts.items()}, taken.get(name, 0)
            )
            for name in {*parts["capacity"], *parts["allocatable"]}
        )
        numa_nodes.append(Numa(numa_id, socket, supplies))
    if not numa_nodes:
        return None
    machine = Machine.of("katalyst", *_policy_and_scope(status.text("topologyPolicy")), numa_nodes)
    records.pop("", None)
    return Topology(machine, records=dict(records), consumers=frozenset(records))


_READERS: dict[ApiType, Callable[[Fields], Topology | None]] = {NRT: _of_nrt, CNR: _of_cnr}
