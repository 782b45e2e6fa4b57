"""What a Node that we launched needs next: its labels, or removal."""

from typing import Any

import msgspec

from fleetcrew.jobs.provision import catalog, existing, launches
from fleetcrew.jobs.provision.launches import LAUNCH_ID, Launch
from fleetcrew.jobs.provision.pods import Pod
from fleetcrew.jobs.provision.pools import NodePool
from fleetcrew.jobs.provision.sites import INITIALIZED
from fleetcrew.kube import nodes, times
from fleetcrew.kube.nodes import Condition
from fleetcrew.kube.values import Object, Value

CORDONED_AT = "fleetcrew.io/cordoned-at"

_UNREGISTERED = "karpenter.sh/unregistered"
_OF_CLUSTER_API = "node.cluster.x-k8s.io/uninitialized"
# The machine knows these better than a catalog does.
_OWN_LABELS = (catalog.ARCH, catalog.OS, catalog.ZONE, catalog.INSTANCE_TYPE)
# kube-scheduler's longest backoff. A pool's 0s would remove a new node before its pods are bound.
_LEAST_EMPTY_SECONDS = 10


class _Metadata(nodes.LabelledMetadata, frozen=True):
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: str = ""
    deletion_timestamp: str = ""
    annotations: dict[str, str] = {}


class _Spec(Value, frozen=True):
    provider_id: str = msgspec.field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[dict[str, Any], ...] = ()
    """Whole, since a patch replaces the list."""


class Node(Object, frozen=True):
    metadata: _Metadata = _Metadata()
    spec: _Spec = _Spec()
    status: nodes.NodeStatus = nodes.NodeStatus()

    @property
    def launch_id(self) -> str:
        return self.metadata.labels.get(LAUNCH_ID, "")

    @property
    def is_initialized(self) -> bool:
        return self.metadata.labels.get(INITIALIZED) == "true"

    @property
    def awaits_registration(self) -> bool:
        """Whether it keeps pods away until then."""
        return any(taint["key"] == _UNREGISTERED for taint in self.spec.taints)

    @property
    def may_register(self) -> bool:
        """Until Cluster API lifts its taint, a plan would pass the Node over and buy another."""
        return all(taint["key"] != _OF_CLUSTER_API for taint in self.spec.taints)


def registration(node: Node, launch: Launch) -> dict[str, Any]:
    own = {key: value for key, value in node.metadata.labels.items() if key in _OWN_LABELS}
    replaced = {(taint.key, taint.effect) for taint in launch.taints}
    kept = [
        taint
        for taint in node.spec.taints
        if taint["key"] != _UNREGISTERED and (taint["key"], taint["effect"]) not in replaced
    ]
    return {
        "metadata": {"labels": launch.labels_at_registration | own},
        "spec": {"taints": [*kept, *map(launches.taint_written, launch.taints)]},
    }


def has_started(node: Node, launch: Launch) -> bool:
    """Not while it has a taint that plans overlook only on a starting node."""
    of_start_up = {(taint.key, taint.effect) for taint in launch.startup_taints}
    is_tainted = any(
        existing.is_of_every_start(taint["key"]) or (taint["key"], taint["effect"]) in of_start_up
        for taint in node.spec.taints
    )
    reported = catalog.amounts_of(node.status.allocatable)
    has_resources = all(reported.get(name) for name, n in launch.allocatable.items() if n > 0)
    return Condition("Ready", "True") in node.status.conditions and has_resources and not is_tainted


def is_work(pod: Pod) -> bool:
    return not (pod.is_tied_to_a_node or pod.is_terminal)


def may_stay_empty_seconds(node: Node, pool: NodePool | None, now: float) -> float | None:
    """None if it is never to be removed, as things stand."""
    if pool is None or not (pool.is_opted_in and node.launch_id):
        return None
    age = now - times.parse(node.metadata.creation_timestamp)
    is_starting = not node.is_initialized and age < existing.STARTING_SECONDS
    is_protected = node.metadata.annotations.get("karpenter.sh/do-not-disrupt", "false") != "false"
    is_cordoned_by_others = node.spec.unschedulable and CORDONED_AT not in node.metadata.annotations
    if is_starting or is_protected or is_cordoned_by_others or node.metadata.deletion_timestamp:
        return None
    seconds = times.duration_seconds(pool.spec.disruption.consolidate_after)
    return None if seconds is None else max(seconds, _LEAST_EMPTY_SECONDS)
