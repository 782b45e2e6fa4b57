"""The nodes that there are, and those on their way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from fleetcrew.errors import quoted, within
from fleetcrew.jobs.provision import catalog, sites
from fleetcrew.jobs.provision.catalog import INSTANCE_TYPE, InstanceType
from fleetcrew.jobs.provision.pools import NodePool
from fleetcrew.jobs.provision.sites import HOSTNAME, INITIALIZED, POOL, STARTED, Site
from fleetcrew.kube import nodes, resources, times
from fleetcrew.kube.resources import Amounts, ResourceList
from fleetcrew.kube.taints import Taint
from fleetcrew.kube.values import ApiType, Object

NODE_CLAIM = ApiType("karpenter.sh", "v1", "NodeClaim", "nodeclaims", namespaced=False)

STARTING_SECONDS = 15 * 60
_PASSING_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "karpenter.sh/unregistered",
)


class _Metadata(nodes.LabelledMetadata, frozen=True):
    creation_timestamp: str = ""
    deletion_timestamp: str = ""


class _Spec(nodes.NodeSpec, frozen=True):
    provider_id: str = msgspec.field(default="", name="providerID")


class _Status(nodes.NodeStatus, frozen=True):
    capacity: ResourceList = {}
    provider_id: str = msgspec.field(default="", name="providerID")


class Node(Object, frozen=True):
    """A NodeClaim has the same shape, but for where its provider id is."""

    metadata: _Metadata = _Metadata()
    spec: _Spec = _Spec()
    status: _Status = _Status()


@dataclass(eq=False, kw_only=True)
class Existing(Site):
    takes_pods: bool
    counted_capacity: Amounts
    """Towards the limits of its pool."""


def is_of_every_start(taint_key: str) -> bool:
    """Whether such a taint goes by itself once a new node is up."""
    return taint_key in _PASSING_TAINTS or taint_key.startswith("readiness.k8s.io/")


def capacity_by_pool(found: Sequence[Existing]) -> dict[str, Amounts]:
    used: dict[str, Amounts] = {}
    for node in found:
        if pool := node.labels.get(POOL):
            resources.add_to(used.setdefault(pool, {}), node.counted_capacity)
    return used


class Reader:
    def __init__(
        self, pools: Sequence[NodePool], types: Sequence[InstanceType], now: float | None
    ) -> None:
        self._pools: Mapping[str, NodePool] = {pool.name: pool for pool in pools}
        self._types = {each.name: each for each in types}
        self._now = now

    def all(self, listed: Sequence[Node], claims: Sequence[Node]) -> list[Existing]:
        registered = {node.spec.provider_id for node in listed} - {""}
        in_flight = [claim for claim in claims if claim.status.provider_id not in registered]
        found = [self._one(node, is_claim=False) for node in listed]
        found += [self._one(claim, is_claim=True) for claim in in_flight]
        return sorted(found, key=lambda site: site.name)

    def _one(self, node: Node, *, is_claim: bool) -> Existing:
        labels, taints = node.metadata.labels, list(node.spec.taints)
        with within(f"{'NodeClaim' if is_claim else 'Node'} {quoted(node.name)}"):
            capacity, room = map(
                catalog.amounts_of, (node.status.capacity, node.status.allocatable)
            )
            is_unfinished = is_claim or (POOL in labels and labels.get(INITIALIZED) != "true")
            is_starting = is_unfinished and self._is_young(node)
        if is_starting or is_claim:
            labels = sites.with_aliases(labels | STARTED)
            if is_claim:
                labels[HOSTNAME] = node.name
            taints = [taint for taint in taints if not self._will_pass(taint, labels)]
            if known := self._types.get(labels.get(INSTANCE_TYPE, "")):
                capacity = known.capacity() | {name: n for name, n in capacity.items() if n}
                room = known.allocatable() | {name: n for name, n in room.items() if n}
        is_unready = any(c.type == "Ready" and c.status != "True" for c in node.status.conditions)
        is_up = not (is_claim or is_unready)
        is_leaving = bool(node.metadata.deletion_timestamp)
        return Existing(
            name=node.name,
            labels=labels,
            taints=taints,
            room=room,
            takes_pods=(is_up or is_starting) and not (is_leaving or node.spec.unschedulable),
            counted_capacity={} if is_leaving else capacity | {"nodes": 1},
        )

    def _is_young(self, node: Node) -> bool:
        created = node.metadata.creation_timestamp
        return (
            not created or self._now is None or self._now - times.parse(created) < STARTING_SECONDS
        )

    def _will_pass(self, taint: Taint, labels: Mapping[str, str]) -> bool:
        pool = self._pools.get(labels.get(POOL, ""))
        of_start_up = (
            {(t.key, t.effect) for t in pool.spec.template.spec.startup_taints} if pool else ()
        )
        return is_of_every_start(taint.key) or (taint.key, taint.effect) in of_start_up
