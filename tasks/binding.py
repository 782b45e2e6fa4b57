"""Binds a pod for kube-scheduler. One that takes NUMA room is judged under its node's lock."""

import time

from fleetcrew.clusters import scheduling, topologies
from fleetcrew.jobs.hints import reservations
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.jobs.hints.reservations import Reserved
from fleetcrew.jobs.hints.verdicts import Verdict
from fleetcrew.model import pod_reader
from fleetcrew.model.pod import Pod
from fleetcrew.state.leases import Holder

from .extender_state import ExtenderState, is_definite, write_to

_LOCK_SECONDS = 10
_LOCK_WAIT_SECONDS = 3
_LOCK_RETRY_SECONDS = 0.02


def bind(state: ExtenderState, asked: Pod, node: str) -> str:
    """Empty if the pod is bound; otherwise what the scheduler is told."""
    state.gate.check()
    if (found := state.read_pod(asked.namespace, asked.name, asked.uid)) is None:
        return "the pod is gone, or has been replaced"
    pod = pod_reader.read(found)
    if bound_to := pod.node:
        return "" if bound_to == node else f"the pod is already bound to {bound_to}"

    request = state.request(found, [node])
    topology = topologies.fresh(state.live, node)
    known = {node: topology} if topology else {}
    holder = Holder(state.job.redis, state.job.id)
    [alone] = state.judge(request, known, {})
    if alone.fits and not alone.admission.holdings:
        return _reserve_and_bind(state, pod, alone, topology, holder)

    lock = state.reservations.lock_of(node)
    if not _take(lock, holder):
        return "another pod is being bound to this node"
    try:
        [verdict] = state.judge(request, known, {node: state.recover(node, topology)})
        if not verdict.fits:
            return str(verdict.reason)
        return _reserve_and_bind(state, pod, verdict, topology, holder)
    finally:
        holder.release(lock)


def _take(lock: str, holder: Holder) -> bool:
    gives_up_at = time.monotonic() + _LOCK_WAIT_SECONDS
    while not holder.take(lock, _LOCK_SECONDS):
        if time.monotonic() > gives_up_at:
            return False
        time.sleep(_LOCK_RETRY_SECONDS)
    return True


def _reserve_and_bind(
    state: ExtenderState,
    pod: Pod,
    verdict: Verdict,
    topology: Topology | None,
    holder: Holder,
) -> str:
    uid, node, holdings = pod.uid, verdict.name, verdict.admission.holdings
    version = topology.version if topology else ""
    left = verdict.admission.initialized_holdings
    entry = Reserved(uid, holdings, *pod.key, state.now, version, initialized_holdings=left)
    write = write_to(pod, f"to {node}, on NUMA nodes {[holding.id for holding in holdings]}")
    if not state.reservations.reserve(state.gate, write, holder, node, entry):
        return "the node's lock was lost"
    failure = scheduling.bind(state.live, pod, node, reservations.annotations(entry))
    # An earlier try's binding may have arrived meanwhile, and then its room is still needed.
    if failure and is_definite(failure):
        again = state.placed_pod(pod.namespace, pod.name, uid)
        if again and again.node == node:
            failure = None
        else:
            state.reservations.revise(node, entry, None)
    state.record(write, "Bound", failure)
    state.reservations.remove_waiting(uid)
    return str(failure or "")
