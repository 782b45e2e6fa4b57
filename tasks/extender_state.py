"""What the extender's calls have in common: a cluster, its reservations and one moment."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from fleetcrew.clusters import topologies
from fleetcrew.clusters.failures import ClusterError, RefusedError
from fleetcrew.clusters.live import LiveCluster
from fleetcrew.errors import JobError
from fleetcrew.jobs.hints import reservations, residents
from fleetcrew.jobs.hints.extender import ExtenderCall
from fleetcrew.jobs.hints.machine import Topology
from fleetcrew.jobs.hints.request import HintsRequest
from fleetcrew.jobs.hints.reservations import ByNode, Reserved
from fleetcrew.jobs.hints.verdicts import Judge, Verdict
from fleetcrew.kube.pods import POD
from fleetcrew.model import pod_reader
from fleetcrew.model.pod import Pod
from fleetcrew.runs import hints
from fleetcrew.state import audit
from fleetcrew.state.gate import Write
from fleetcrew.state.mirror import topologies as mirrored
from fleetcrew.state.reservations import Reservations

from . import base


class ExtenderState:
    def __init__(self, call: ExtenderCall, job: base.RunningJob) -> None:
        self.job, self._name = job, str(call.cluster)
        self._source = job.context.open(call)
        self.gate = job.gate(self._name, "bind")
        self.reservations = Reservations(job.redis, self._name)
        self.now = self.reservations.now()

    @property
    def live(self) -> LiveCluster:
        if not self._source.is_live:
            message = f"cluster {self._name!r} is a snapshot, so nothing binds there"
            raise JobError(message, "Forbidden")
        return self.job.context.live(self.gate.cluster)

    def request(self, pod: Any, nodes: list[str]) -> HintsRequest:
        """With the cluster's defaults for every other option."""
        given = {"cluster": self._name, "pod": pod, "nodeNames": nodes, "maxHints": 0}
        return self.job.context.parse(hints.KIND, given)

    def topologies(self) -> dict[str, Topology]:
        if not self._source.is_live:
            return hints.topologies(self._source)
        cluster = self.gate.cluster
        if (known := mirrored.current(self.job.redis, cluster.name)) is None:
            return topologies.watched(cluster, self.gate.settings.request_timeout_seconds)
        topologies.close(cluster.access)
        return known

    def topologies_unless_silent(self) -> dict[str, Topology]:
        """For the sweep, which would wait for a silent cluster's copies every few seconds."""
        try:
            with self.job.context.around_request(self.gate.cluster):
                return self.topologies()
        except ClusterError as error:
            raise self.live.unavailable(error) from error

    def judge(
        self, request: HintsRequest, known: Mapping[str, Topology], reserved: ByNode
    ) -> list[Verdict]:
        asked = {node: known[node] for node in request.node_names or () if node in known}
        completed = self.reservations.with_hidden(asked)
        return Judge(request, self.now).all(completed, hints.with_given(request, reserved))

    def read_pod(self, namespace: str, name: str, uid: str) -> dict[str, Any] | None:
        """None if the pod is gone, or has been replaced."""
        found = self.live.get(POD, namespace, name)
        return found if found and pod_reader.read(found).uid == uid else None

    def placed_pod(self, namespace: str, name: str, uid: str) -> Pod | None:
        found = self.read_pod(namespace, name, uid)
        return pod_reader.read(found) if found else None

    def recover(self, node: str, topology: Topology | None) -> list[Reserved]:
        """As `review`, with the reservations that Redis has lost. It needs the node's lock.

        It also stores what the node's pods show the topology to hide, for `judge` to count.
        """
        stored = self.reservations.by_node([node]).get(node, [])
        bound = hints.bound_pods(self.live, node)
        lost = self.reservations.restore(node, reservations.forgotten(stored, bound, self.now))
        entries = {entry.uid: entry for entry in (*stored, *lost)}
        kept = self._review(node, list(entries.values()), topology, bound)
        if topology and residents.may_hide(topology):
            completed = residents.Residents(self.now).complete(topology, bound, kept)
            self.reservations.keep_hidden(node, completed)
        return kept

    def review(
        self, node: str, entries: list[Reserved], topology: Topology | None
    ) -> list[Reserved]:
        """Hold a node's reservations against its pods, store what changed, and give those left."""
        bound = hints.bound_pods(self.live, node) if entries else []
        return self._review(node, entries, topology, bound)

    def _review(
        self, node: str, entries: list[Reserved], topology: Topology | None, bound: list[Pod]
    ) -> list[Reserved]:
        here, kept = {pod.uid for pod in bound}, []
        for old, new in zip(entries, reservations.seen_among(entries, bound), strict=True):
            if old.is_over(self.now):
                self.reservations.retire(node, old)
                continue
            if not (old.uid in here or self._may_still_come(old, node)):
                self.reservations.revise(node, old, None)
                continue
            if not new.settled_at and topology is not None and new.is_settled(topology, self.now):
                new = replace(new, settled_at=self.now)
            if new != old:
                self.reservations.revise(node, old, new)
            kept.append(new)
        return kept

    def _may_still_come(self, entry: Reserved, node: str) -> bool:
        pod = self.placed_pod(entry.namespace, entry.name, entry.uid)
        return pod is not None and not pod.is_terminal and pod.node in ("", node)

    def record(self, write: Write, success: str, failure: ClusterError | None) -> None:
        if failure is None:
            self.gate.record(write, success)
        else:
            outcome = "Refused" if is_definite(failure) else audit.UNKNOWN
            self.gate.record(write, outcome, str(failure))


def write_to(pod: Pod, reason: str) -> Write:
    return Write(kind="Pod", namespace=pod.namespace, name=pod.name, uid=pod.uid, reason=reason)


def is_definite(failure: ClusterError) -> bool:
    return isinstance(failure, RefusedError) and 400 <= failure.status < 500
