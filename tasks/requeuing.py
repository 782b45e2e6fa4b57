"""The extender's sweep: tends reservations, and requeues the pods for which there is room now.

kube-scheduler does not watch topologies, so it would leave such a pod for five minutes.
"""

from collections.abc import Mapping

import msgspec

from fleetcrew.clusters import scheduling
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.jobs.hints.reservations import KEPT_SECONDS, ByNode
from fleetcrew.state.reservations import Waiting

from .placer import Placer, write_to


def sweep(placer: Placer) -> int:
    """Gives how many pods were requeued."""
    known, reserved = placer.topologies(), {}
    for node, entries in placer.reservations.by_node().items():
        reserved[node] = placer.review(node, entries, known.get(node))
        if not entries:
            placer.reservations.revise(node, None, None)
    waiting = placer.reservations.some_waiting()
    return sum(_requeue(placer, entry, known, reserved) for entry in waiting)


def _requeue(
    placer: Placer, entry: Waiting, known: Mapping[str, Topology], reserved: ByNode
) -> bool:
    pod, uid = entry.pod, entry.pod.metadata.uid
    if placer.now - entry.since > KEPT_SECONDS:
        placer.reservations.remove_waiting(uid)
        return False
    request = placer.request(msgspec.to_builtins(pod), entry.nodes)
    fitting = [verdict.name for verdict in placer.judge(request, known, reserved) if verdict.fits]
    if not fitting:
        return False
    current = placer.placed_pod(pod.namespace, pod.name, uid)
    if current is None or current.spec.node_name:
        placer.reservations.remove_waiting(uid)
        return False
    write = write_to(current, f"it now fits on {fitting[0]}")
    if not placer.reservations.may_requeue(placer.gate, write):
        return False
    placer.record(write, "Requeued", scheduling.requeue(placer.live, pod, uid, placer.now))
    return True
