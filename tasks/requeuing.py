"""The extender's sweep: reconciles reservations, and requeues the pods for which there is room now.

kube-scheduler does not watch topologies, so it would leave such a pod for five minutes.
"""

from collections.abc import Mapping

import msgspec

from fleetcrew.clusters import scheduling
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.jobs.hints.reservations import KEPT_SECONDS, ByNode
from fleetcrew.state.reservations import Waiting

from .extender_state import ExtenderState, write_to


def sweep(state: ExtenderState) -> int:
    """Gives how many pods were requeued."""
    known, reserved = state.topologies_unless_silent(), {}
    for node, entries in state.reservations.by_node().items():
        reserved[node] = state.review(node, entries, known.get(node))
        if not entries:
            state.reservations.revise(node, None, None)
    waiting = state.reservations.some_waiting()
    return sum(_requeue(state, entry, known, reserved) for entry in waiting)


def _requeue(
    state: ExtenderState, entry: Waiting, known: Mapping[str, Topology], reserved: ByNode
) -> bool:
    pod, uid = entry.pod, entry.pod.metadata.uid
    if state.now - entry.since > KEPT_SECONDS:
        state.reservations.remove_waiting(uid)
        return False
    request = state.request(msgspec.to_builtins(pod), entry.nodes)
    fitting = [verdict.name for verdict in state.judge(request, known, reserved) if verdict.fits]
    if not fitting:
        return False
    current = state.placed_pod(pod.namespace, pod.name, uid)
    if current is None or current.node:
        state.reservations.remove_waiting(uid)
        return False
    write = write_to(current, f"it now fits on {fitting[0]}")
    if not state.reservations.may_requeue(state.gate, write):
        return False
    state.record(write, "Requeued", scheduling.requeue(state.live, current, state.now))
    return True
