"""Removes nodes that we launched once they are empty: cordon, wait, look again. Needs the lease."""

from collections.abc import Callable, Sequence

import structlog

from fleetcrew.clusters.live import path_of
from fleetcrew.jobs.provision import lifecycle
from fleetcrew.jobs.provision.lifecycle import CORDONED_AT
from fleetcrew.kube import times
from fleetcrew.kube.labels import POOL
from fleetcrew.model.node import NODE, Node
from fleetcrew.model.pod import Pod
from fleetcrew.planning.pools import NODE_POOL, NodePool
from fleetcrew.providers.base import Machine, ProviderError, api_errors, require

from .launcher import Launcher

_CORDON_SECONDS = 5

log = structlog.get_logger(__name__)


def remove(launcher: Launcher, pods: Callable[[], Sequence[Pod]]) -> None:
    if not (ours := [node for node in launcher.nodes if lifecycle.launch_id(node)]):
        return
    pools = {pool.name: pool for pool in launcher.live.objects(NODE_POOL, NodePool)}
    now = launcher.launches.now()
    busy = {pod.node or pod.nominated_node for pod in pods() if lifecycle.is_work(pod)}
    patience = {
        node.metadata.uid: seconds
        for node in ours
        if node.name not in busy
        and (seconds := lifecycle.may_stay_empty_seconds(node, pools.get(_pool(node)), now))
    }
    gap = 2 * launcher.settings.sweep_seconds + launcher.job.context.settings.job_timeout_seconds
    since = launcher.launches.empty_since(list(patience), now, gap)
    has_cordoned = False
    for node in ours:
        uid = node.metadata.uid
        try:
            if CORDONED_AT in node.metadata.annotations:
                _finish(launcher, node, now, may_go=uid in patience)
            elif uid in since and now - since[uid] >= patience[uid]:
                has_cordoned |= _cordon(launcher, node)
        except ProviderError as error:
            log.warning("node.not_removed", node=node.name, cause=str(error))
    if has_cordoned:
        launcher.call(delay_seconds=_CORDON_SECONDS)


def _pool(node: Node) -> str:
    return node.metadata.labels.get(POOL, "")


def _may_remove(machine: Machine | None, node: Node) -> bool:
    """A label can be copied, so the provider must agree."""
    return bool(machine and machine.is_removable and machine.provider_id == node.spec.provider_id)


def _cordon(launcher: Launcher, node: Node) -> bool:
    """The mark is on the Node, so that a later sweep finishes this whatever happens to us."""
    if not _may_remove(launcher.provider.find(lifecycle.launch_id(node)), node):
        return False
    mark = {CORDONED_AT: times.rfc3339(launcher.launches.now(), precision="milliseconds")}
    with launcher.writing(node.name, node.metadata.uid, "it is empty", "Cordoned"):
        launcher.patch(node, {"metadata": {"annotations": mark}, "spec": {"unschedulable": True}})
    return True


def _finish(launcher: Launcher, node: Node, now: float, *, may_go: bool) -> None:
    if now - times.parse(node.metadata.annotations[CORDONED_AT]) < _CORDON_SECONDS:
        return
    machine = launcher.provider.find(lifecycle.launch_id(node))
    # Without a machine, an earlier sweep was cut short between its two deletes.
    is_deletable = machine is None or _may_remove(machine, node)
    if not (may_go and is_deletable and node.spec.unschedulable) or launcher.has_work_on(node):
        _uncordon(launcher, node)
    elif launcher.is_unchanged(node):
        _delete(launcher, node)


def _uncordon(launcher: Launcher, node: Node) -> None:
    changes = {"metadata": {"annotations": {CORDONED_AT: None}}, "spec": {"unschedulable": None}}
    with launcher.writing(node.name, node.metadata.uid, "it is needed after all", "Uncordoned"):
        launcher.patch(node, changes)


def _delete(launcher: Launcher, node: Node) -> None:
    uid = node.metadata.uid
    with launcher.writing(node.name, uid, "it is empty", "Deleted"), api_errors():
        launcher.provider.delete(lifecycle.launch_id(node))
        path, options = path_of(NODE, name=node.name), {"preconditions": {"uid": uid}}
        require(launcher.live.server.send("DELETE", path, body=options), 404)
