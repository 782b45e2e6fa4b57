"""What a Node that we launched needs next: its labels, or removal."""

from typing import Any

from fleetcrew.jobs.provision import launches
from fleetcrew.jobs.provision.launches import LAUNCH_ID, Launch
from fleetcrew.kube import resources, times
from fleetcrew.kube.labels import ARCH, INITIALIZED, INSTANCE_TYPE, OS, ZONE
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod
from fleetcrew.planning import starting
from fleetcrew.planning.pools import NodePool

CORDONED_AT = "fleetcrew.io/cordoned-at"

_UNREGISTERED = "karpenter.sh/unregistered"
_OF_CLUSTER_API = "node.cluster.x-k8s.io/uninitialized"
# The machine knows these better than a catalog does.
_OWN_LABELS = (ARCH, OS, ZONE, INSTANCE_TYPE)
# kube-scheduler's longest backoff. A pool's 0s would remove a new node before its pods are bound.
_LEAST_EMPTY_SECONDS = 10


def launch_id(node: Node) -> str:
    return node.labels.get(LAUNCH_ID, "")


def is_initialized(node: Node) -> bool:
    return node.labels.get(INITIALIZED) == "true"


def awaits_registration(node: Node) -> bool:
    """Whether it keeps pods away until then."""
    return any(taint.key == _UNREGISTERED for taint in node.spec.taints)


def may_register(node: Node) -> bool:
    """Until Cluster API lifts its taint, a plan would pass the Node over and buy another."""
    return all(taint.key != _OF_CLUSTER_API for taint in node.spec.taints)


def registration(node: Node, launch: Launch) -> dict[str, Any]:
    own = {key: value for key, value in node.metadata.labels.items() if key in _OWN_LABELS}
    replaced = {(taint.key, taint.effect) for taint in launch.taints}
    kept = [
        taint
        for taint in node.spec.taints
        if taint.key != _UNREGISTERED and (taint.key, taint.effect) not in replaced
    ]
    return {
        "metadata": {"labels": launch.labels_at_registration | own},
        "spec": {"taints": [launches.taint_written(each) for each in (*kept, *launch.taints)]},
    }


def has_started(node: Node, launch: Launch) -> bool:
    """Not while it has a taint that plans overlook only on a starting node."""
    of_start_up = {(taint.key, taint.effect) for taint in launch.startup_taints}
    is_tainted = any(
        starting.is_of_every_start(taint.key) or (taint.key, taint.effect) in of_start_up
        for taint in node.spec.taints
    )
    reported = resources.amounts_of(node.status.allocatable)
    has_resources = all(reported.get(name) for name, n in launch.allocatable.items() if n > 0)
    return node.is_ready and has_resources and not is_tainted


def is_work(pod: Pod) -> bool:
    return not (pod.template.is_tied_to_a_node or pod.is_terminal)


def may_stay_empty_seconds(node: Node, pool: NodePool | None, now: float) -> float | None:
    """None if it is never to be removed, as things stand."""
    if pool is None or not (pool.is_opted_in and launch_id(node)):
        return None
    age = now - times.parse(node.metadata.creation_timestamp)
    is_starting = not is_initialized(node) and age < starting.STARTING_SECONDS
    is_protected = node.metadata.annotations.get("karpenter.sh/do-not-disrupt", "false") != "false"
    is_cordoned_by_others = node.spec.unschedulable and CORDONED_AT not in node.metadata.annotations
    if is_starting or is_protected or is_cordoned_by_others or node.metadata.deletion_timestamp:
        return None
    seconds = times.duration_seconds(pool.spec.disruption.consolidate_after)
    return None if seconds is None else max(seconds, _LEAST_EMPTY_SECONDS)
