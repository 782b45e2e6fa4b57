"""Nodes that are on their way. They count as what they will be, so that none is bought twice."""

import dataclasses
from collections.abc import Mapping

from msgspec.structs import replace

from fleetcrew.errors import quoted, within
from fleetcrew.kube import labels, resources, times
from fleetcrew.kube.labels import HOSTNAME, INITIALIZED, INSTANCE_TYPE, OS, POOL, STARTED
from fleetcrew.kube.resources import Amounts, ResourceList
from fleetcrew.kube.taints import UNREGISTERED
from fleetcrew.model.node import Node
from fleetcrew.model.view import ClusterView
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.sizing import Size

STARTING_SECONDS = 15 * 60
_PASSING_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    UNREGISTERED,
)


def is_of_every_start(taint_key: str) -> bool:
    """Whether such a taint goes by itself once a new node is up."""
    return taint_key in _PASSING_TAINTS or taint_key.startswith("readiness.k8s.io/")


def unregistered_claims(view: ClusterView) -> list[Node]:
    registered = {node.spec.provider_id for node in view.nodes} - {""}
    return [claim for claim in view.node_claims if claim.status.provider_id not in registered]


def is_starting(node: Node, now: float | None) -> bool:
    return POOL in node.labels and node.labels.get(INITIALIZED) != "true" and _is_young(node, now)


def as_started(view: ClusterView, offers: Offers, now: float | None) -> ClusterView:
    """Young NodeClaims become nodes. Those that stay take no pods, but count towards limits."""
    in_flight = [
        _started(_with_labels(claim, {HOSTNAME: claim.name}), offers)
        for claim in unregistered_claims(view)
    ]
    arriving = [claim for claim in in_flight if _is_young(claim, now) and not claim.is_leaving]
    unfinished = {
        node.name: _started(node, offers) for node in view.nodes if is_starting(node, now)
    }
    nodes = [unfinished.get(node.name, node) for node in view.nodes]
    return dataclasses.replace(
        view,
        nodes=sorted(nodes + arriving, key=lambda node: node.name),
        node_claims=[claim for claim in in_flight if claim.is_leaving or not _is_young(claim, now)],
        starting_nodes=frozenset(unfinished).union(claim.name for claim in arriving),
    )


def capacity_by_pool(started: ClusterView) -> dict[str, Amounts]:
    """What counts towards each pool's limits."""
    used: dict[str, Amounts] = {}
    for node in (*started.nodes, *started.node_claims):
        if (pool := node.labels.get(POOL)) and not node.is_leaving:
            capacity = resources.amounts(node.capacity()) | {"nodes": 1}
            resources.add_to(used.setdefault(pool, {}), capacity)
    return used


def _is_young(node: Node, now: float | None) -> bool:
    if not (created := node.metadata.creation_timestamp) or now is None:
        return True
    with within(f"Node {quoted(node.name)}"):
        return now - times.parse(created) < STARTING_SECONDS


def _with_labels(node: Node, more: Mapping[str, str]) -> Node:
    return replace(node, metadata=replace(node.metadata, labels={**node.labels, **more}))


def _started(node: Node, offers: Offers) -> Node:
    pool = next((each for each in offers.pools if each.name == node.labels.get(POOL)), None)
    taints = tuple(
        taint
        for taint in node.spec.taints
        if not (is_of_every_start(taint.key) or (pool and pool.has_startup_taint(taint)))
    )
    status = replace(node.status, conditions=())
    if known := next((t for t in offers.types if t.name == node.labels.get(INSTANCE_TYPE)), None):
        size = Size(known.capacity(), known.allocatable())
        if pool:
            size = offers.size(pool, known, node.labels.get(OS, "linux"))
        capacity = _filled_in(resources.amounts(node.capacity()), size.capacity)
        room = _filled_in(resources.amounts(node.allocatable()), size.allocatable)
        status = replace(status, capacity=capacity, allocatable=room)
    node = _with_labels(node, labels.with_aliases(node.labels | STARTED))
    return replace(node, spec=replace(node.spec, taints=taints), status=status)


def _filled_in(reported: Amounts, expected: Amounts) -> ResourceList:
    """A device plugin reports its resource only once it runs."""
    known = {name: amount for name, amount in expected.items() if amount > 0}
    return resources.written(known | {name: amount for name, amount in reported.items() if amount})
