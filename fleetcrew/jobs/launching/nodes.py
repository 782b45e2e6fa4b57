"""What a launched Node shows of its launch, and the changes that we make to it."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from fleetcrew.errors import JobError
from fleetcrew.jobs.launching.launch import LAUNCH_ID, Launch
from fleetcrew.kube import resources, times
from fleetcrew.kube.labels import INITIALIZED, POOL, is_of_the_machine
from fleetcrew.kube.taints import CLUSTER_API_UNINITIALIZED, UNREGISTERED, Taint
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod
from fleetcrew.planning import sizing, starting
from fleetcrew.scheduling.disruption import DO_NOT_DISRUPT

Patch = dict[str, Any]

_CORDONED_AT = "fleetcrew.io/cordoned-at"
_SPARED_UNTIL = "fleetcrew.io/not-drained-until"
_CONDEMNED = Taint("fleetcrew.io/removing", effect="NoSchedule")

INITIALIZATION: Patch = {"metadata": {"labels": {INITIALIZED: "true"}}}
UNCORDON: Patch = {
    "metadata": {"annotations": {_CORDONED_AT: None}},
    "spec": {"unschedulable": None},
}


def launch_id(node: Node) -> str:
    return node.labels.get(LAUNCH_ID, "")


def names_by_launch(launches: Iterable[Launch], listed: Sequence[Node]) -> dict[str, str]:
    """The Nodes that count for their launches, also where someone has taken our label off."""
    in_pools = {node.metadata.uid: node.name for node in listed if POOL in node.labels}
    kept = {e.id: in_pools[e.node_uid] for e in launches if e.node_uid and e.node_uid in in_pools}
    return kept | {launch_id(node): node.name for node in listed if launch_id(node)}


def is_initialized(node: Node) -> bool:
    return node.labels.get(INITIALIZED) == "true"


def awaits_registration(node: Node) -> bool:
    """Whether it keeps pods away until then."""
    return any(taint.key == UNREGISTERED for taint in node.spec.taints)


def may_register(node: Node) -> bool:
    """Until Cluster API lifts its taint, a plan would pass the Node over and buy another."""
    return all(taint.key != CLUSTER_API_UNINITIALIZED for taint in node.spec.taints)


def has_started(node: Node, launch: Launch) -> bool:
    """Not while it has a taint that plans overlook only on a starting node."""
    of_start_up = {(taint.key, taint.effect) for taint in launch.startup_taints}
    is_tainted = any(
        starting.is_of_every_start(taint.key) or (taint.key, taint.effect) in of_start_up
        for taint in node.spec.taints
    )
    reported = resources.amounts(node.allocatable())
    # A plan assumes a disk where the catalog states none, so only the rest is waited for.
    optional = {sizing.DISK, *launch.not_awaited}
    expected = (name for name, n in launch.allocatable.items() if n > 0 and name not in optional)
    has_resources = all(map(reported.get, expected))
    return node.is_ready and has_resources and not is_tainted


def cordoned_at(node: Node) -> float | None:
    """When we cordoned it. The mark is on the Node, so that any later sweep goes on from there."""
    return _marked_time(node, _CORDONED_AT)


def spared_until(node: Node) -> float:
    """After a drain of it has failed."""
    return _marked_time(node, _SPARED_UNTIL) or 0


def _marked_time(node: Node, annotation: str) -> float | None:
    if (text := node.metadata.annotations.get(annotation)) is None:
        return None
    try:
        return times.parse(text)
    except JobError:  # one edited mark must not stop every sweep and plan
        return 0


def was_uncordoned_by_others(node: Node) -> bool:
    return _CORDONED_AT in node.metadata.annotations and not node.spec.unschedulable


def is_condemned(node: Node) -> bool:
    is_tainted = any(taint.key == _CONDEMNED.key for taint in node.spec.taints)
    return is_tainted or (node.is_leaving and _CORDONED_AT in node.metadata.annotations)


def counts_for_budgets(node: Node) -> bool:
    return is_initialized(node) or _CORDONED_AT in node.metadata.annotations


def is_being_disrupted(node: Node) -> bool:
    return node.is_leaving or not node.is_ready or _CORDONED_AT in node.metadata.annotations


def is_protected(node: Node) -> bool:
    """By its annotation, or because someone else has cordoned or is deleting it."""
    annotations = node.metadata.annotations
    has_opted_out = annotations.get(DO_NOT_DISRUPT, "false") != "false"
    is_cordoned_by_others = node.spec.unschedulable and _CORDONED_AT not in annotations
    return has_opted_out or is_cordoned_by_others or node.is_leaving


def is_work(pod: Pod) -> bool:
    return not (pod.template.is_tied_to_a_node or pod.is_terminal)


def registration(node: Node, labels: dict[str, str], taints: Iterable[Taint]) -> Patch:
    # The machine knows these better than a catalog or a name does.
    own = {key: value for key, value in node.labels.items() if is_of_the_machine(key)}
    by_identity = {(each.key, each.effect): each for each in (*node.spec.taints, *taints)}
    kept = [taint for taint in by_identity.values() if taint.key != UNREGISTERED]
    return {"metadata": {"labels": labels | own}, "spec": {"taints": msgspec.to_builtins(kept)}}


def cordon(now: float) -> Patch:
    mark = {_CORDONED_AT: times.rfc3339(now, precision="milliseconds")}
    return {"metadata": {"annotations": mark}, "spec": {"unschedulable": True}}


def release(node: Node, until: float) -> Patch:
    """From a drain: without our cordon, and spared until then, if that is not 0."""
    patch = UNCORDON if cordoned_at(node) is not None else {"metadata": {"annotations": {}}}
    spared = {_SPARED_UNTIL: times.rfc3339(until)} if until else {}
    return patch | {"metadata": {"annotations": patch["metadata"]["annotations"] | spared}}


def condemnation(node: Node) -> Patch:
    """`kubectl uncordon` does not lift this taint, and neither do we."""
    return {
        "metadata": {},
        "spec": {"taints": msgspec.to_builtins([*node.spec.taints, _CONDEMNED])},
    }
