"""kube-scheduler's calls, and the sweep that tends reservations and requeues waiting pods."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from fleetcrew.clusters import scheduling, topologies
from fleetcrew.clusters.failures import ClusterError, RefusedError
from fleetcrew.clusters.live import LiveCluster
from fleetcrew.errors import JobError
from fleetcrew.jobs.hints import reservations
from fleetcrew.jobs.hints.extender import ExtenderCall
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.reservations import KEPT_SECONDS, ByNode, PlacedPod, Reserved
from fleetcrew.jobs.hints.verdicts import Judge, Verdict
from fleetcrew.jobs.request import Result
from fleetcrew.kube import values
from fleetcrew.kube.pods import POD
from fleetcrew.kube.snapshot import Snapshot
from fleetcrew.runs import hints
from fleetcrew.state import audit
from fleetcrew.state.gate import Write
from fleetcrew.state.leases import Holder
from fleetcrew.state.reservations import Reservations, Waiting

from . import base

_LOCK_SECONDS = 10
_LOCK_WAIT_SECONDS = 3
_LOCK_RETRY_SECONDS = 0.02


def answer(call: ExtenderCall, job: base.RunningJob) -> Result:
    served = _Extender(call, job)
    if call.verb == "bind":
        return {"error": served.bind(values.convert(call.pod, PlacedPod), call.node_names[0])}
    if call.verb == "sweep":
        return served.sweep()
    return served.filter(call) if call.verb == "filter" else served.prioritize(call)


class _Extender:
    def __init__(self, call: ExtenderCall, job: base.RunningJob) -> None:
        self._job, self._name = job, str(call.cluster)
        self._source = job.context.open(call)
        self._gate = job.gate(self._name, "bind")
        self._shared = Reservations(job.redis, self._name)
        self._now = self._shared.now()

    @property
    def _live(self) -> LiveCluster:
        if isinstance(self._source, Snapshot):
            raise JobError(
                f"cluster {self._name!r} is a snapshot, so nothing binds there", "Forbidden"
            )
        return self._source

    def _request(self, pod: Any, nodes: list[str]) -> HintsRequest:
        """With the cluster's defaults for every other option."""
        given = {"cluster": self._name, "pod": pod, "nodeNames": nodes, "maxHints": 0}
        return self._job.context.parse(hints.KIND, given)

    def _topologies(self) -> dict[str, Topology]:
        if isinstance(self._source, Snapshot):
            return hints.topologies(self._source)
        return topologies.watched(self._gate.cluster, self._gate.settings.request_timeout_seconds)

    def _judge(
        self, request: HintsRequest, known: Mapping[str, Topology], reserved: ByNode
    ) -> list[Verdict]:
        return Judge(request, self._now).all(known, hints.with_given(request, reserved))

    def _verdicts(self, request: HintsRequest) -> list[Verdict]:
        return self._judge(
            request, self._topologies(), self._shared.in_force(request.node_names, self._now)
        )

    def prioritize(self, call: ExtenderCall) -> Result:
        verdicts = self._verdicts(self._request(call.pod, call.node_names))
        return {"scores": {verdict.name: verdict.admission.score for verdict in verdicts}}

    def filter(self, call: ExtenderCall) -> Result:
        verdicts = self._verdicts(request := self._request(call.pod, call.node_names))
        refused = {verdict.name: verdict.reason for verdict in verdicts if not verdict.fits}
        if verdicts and len(refused) == len(verdicts) and "bind" in self._gate.cluster.allow:
            self._shared.add_waiting(Waiting(request.pod, call.node_names, self._now))
        return {"refused": refused}

    def bind(self, asked: PlacedPod, node: str) -> str:
        """Empty if the pod is bound; otherwise what the scheduler is told."""
        self._gate.check()
        if (found := self._read(asked.namespace, asked.name, asked.metadata.uid)) is None:
            return "the pod is gone, or has been replaced"
        if bound_to := (pod := values.convert(found, PlacedPod)).spec.node_name:
            return "" if bound_to == node else f"the pod is already bound to {bound_to}"
        request = self._request(found, [node])
        known = {node: topology} if (topology := topologies.fresh(self._live, node)) else {}
        holder = Holder(self._job.redis, self._job.id)
        [alone] = self._judge(request, known, {})
        if alone.fits and not alone.admission.holdings:
            return self._bind(pod, alone, topology, holder)
        if not self._lock(holder, node):
            return "another pod is being bound to this node"
        try:
            entries = self._reviewed(node, self._shared.by_node([node]).get(node, []), topology)
            [verdict] = self._judge(request, known, {node: entries})
            return (
                self._bind(pod, verdict, topology, holder) if verdict.fits else str(verdict.reason)
            )
        finally:
            holder.release(self._shared.lock_of(node))

    def _lock(self, holder: Holder, node: str) -> bool:
        gives_up_at = time.monotonic() + _LOCK_WAIT_SECONDS
        while not holder.take(self._shared.lock_of(node), _LOCK_SECONDS):
            if time.monotonic() > gives_up_at:
                return False
            time.sleep(_LOCK_RETRY_SECONDS)
        return True

    def _bind(
        self, pod: PlacedPod, verdict: Verdict, topology: Topology | None, holder: Holder
    ) -> str:
        uid, node, holdings = pod.metadata.uid, verdict.name, verdict.admission.holdings
        version = topology.version if topology else ""
        entry = Reserved(uid, holdings, pod.namespace, pod.name, self._now, version)
        write = _write(pod, f"to {node}, on NUMA nodes {[holding.id for holding in holdings]}")
        if not self._shared.reserve(self._gate, write, holder, node, entry):
            return "the node's lock was lost"
        failure = scheduling.bind(self._live, pod, uid, node)
        # An earlier try's binding may have arrived meanwhile, and then its room is still needed.
        if failure and _is_definite(failure):
            again = self._placed(entry)
            if again and again.spec.node_name == node:
                failure = None
            else:
                self._shared.revise(node, entry, None)
        self._record(write, "Bound", failure)
        self._shared.remove_waiting(uid)
        return str(failure or "")

    def _record(self, write: Write, success: str, failure: ClusterError | None) -> None:
        outcome = success if not failure else "Refused" if _is_definite(failure) else audit.UNKNOWN
        self._gate.record(write, outcome, str(failure or ""))

    def _read(self, namespace: str, name: str, uid: str) -> dict[str, Any] | None:
        found = self._live.get(POD, namespace, name)
        return found if found and values.convert(found, PlacedPod).metadata.uid == uid else None

    def _placed(self, entry: Reserved) -> PlacedPod | None:
        found = self._read(entry.namespace, entry.name, entry.uid)
        return values.convert(found, PlacedPod) if found else None

    def _reviewed(
        self, node: str, entries: list[Reserved], topology: Topology | None
    ) -> list[Reserved]:
        """Hold a node's reservations against its pods, store what changed, and give those left."""
        bound = hints.bound_pods(self._live, [node])[node] if entries else []
        here, kept = {pod.metadata.uid for pod in bound}, []
        for old, new in zip(entries, reservations.seen_among(entries, bound), strict=True):
            if old.is_over(self._now) or not (old.uid in here or self._may_still_come(old, node)):
                self._shared.revise(node, old, None)
                continue
            is_settled = topology is not None and new.is_settled(topology, self._now)
            kept.append(
                replace(new, settled_at=new.settled_at or (self._now if is_settled else None))
            )
            if kept[-1] != old:
                self._shared.revise(node, old, kept[-1])
        return kept

    def _may_still_come(self, entry: Reserved, node: str) -> bool:
        pod = self._placed(entry)
        return pod is not None and not pod.is_terminal and pod.spec.node_name in ("", node)

    def sweep(self) -> Result:
        known, reserved = self._topologies(), {}
        for node, entries in self._shared.by_node().items():
            reserved[node] = self._reviewed(node, entries, known.get(node))
            if not entries:
                self._shared.revise(node, None, None)
        return {"requeued": sum(self._requeue(self._shared.some_waiting(), known, reserved))}

    def _requeue(
        self, waiting: list[Waiting], known: Mapping[str, Topology], reserved: ByNode
    ) -> Iterable[bool]:
        """kube-scheduler does not watch topologies, so it would leave these for five minutes."""
        for entry in waiting:
            pod, uid = entry.pod, entry.pod.metadata.uid
            if self._now - entry.since > KEPT_SECONDS:
                self._shared.remove_waiting(uid)
                continue
            verdicts = self._judge(
                self._request(msgspec.to_builtins(pod), entry.nodes), known, reserved
            )
            if not (fitting := next((verdict.name for verdict in verdicts if verdict.fits), None)):
                continue
            current = self._placed(Reserved(uid, (), pod.namespace, pod.name))
            if current is None or current.spec.node_name:
                self._shared.remove_waiting(uid)
            elif self._shared.may_requeue(
                self._gate, write := _write(current, f"it now fits on {fitting}")
            ):
                self._record(write, "Requeued", scheduling.requeue(self._live, pod, uid, self._now))
                yield True


def _write(pod: PlacedPod, reason: str) -> Write:
    return Write(
        kind="Pod", namespace=pod.namespace, name=pod.name, uid=pod.metadata.uid, reason=reason
    )


def _is_definite(failure: ClusterError) -> bool:
    return isinstance(failure, RefusedError) and 400 <= failure.status < 500
