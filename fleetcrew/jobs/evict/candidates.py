"""Sorts a node's pods: which are leaving, which are spared, and which could go."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from fleetcrew.errors import JobError, placed, quoted
from fleetcrew.jobs.evict import classes, objects, protections
from fleetcrew.jobs.evict.classes import Rank
from fleetcrew.jobs.evict.objects import PodKey
from fleetcrew.jobs.evict.past import CREDIT_SECONDS, Past
from fleetcrew.jobs.evict.pressure import NodePolicy
from fleetcrew.jobs.evict.request import EvictRequest
from fleetcrew.jobs.evict.samples import PodSamples
from fleetcrew.model.pod import Pod
from fleetcrew.scheduling.disruption import Budgets, DisruptionBudget


@dataclass(frozen=True, eq=False)
class Candidate:
    pod: Pod
    usage: int
    rank: Rank
    budgets: list[DisruptionBudget]


class Leaving(NamedTuple):
    namespace: str
    name: str
    memory_bytes: int


class NodeView(NamedTuple):
    """One node at one moment."""

    pods: Iterable[Pod]
    pod_samples: PodSamples
    sampled_at: float
    budgets: Budgets
    past: Past
    now: float


@dataclass
class Sorted:
    pending: list[Leaving] = field(default_factory=list)
    spared: dict[PodKey, str] = field(default_factory=dict)
    candidates: list[Candidate] = field(default_factory=list)
    """In the order in which they would go."""


def sort_out(request: EvictRequest, policy: NodePolicy, view: NodeView) -> Sorted:
    return _Sorter(request, policy, view).sort()


class _Sorter:
    def __init__(self, request: EvictRequest, policy: NodePolicy, view: NodeView) -> None:
        self._request, self._policy, self._view = request, policy, view
        self._protections = protections.in_force(request)
        self._recent = {
            uid: eviction
            for uid, eviction in view.past.evictions.items()
            if view.now < eviction.time + CREDIT_SECONDS
        }
        self._sorted = Sorted()

    def sort(self) -> Sorted:
        pods = list(self._view.pods)
        running = {pod.uid for pod in pods if not pod.is_terminal}
        # These have gone, but the node's sample may still include them.
        lingering = {
            uid: Leaving(gone.namespace, gone.name, gone.memory_bytes)
            for uid, gone in self._recent.items()
            if uid not in running and self._view.sampled_at < gone.time + gone.grace_period_seconds
        }
        self._sorted.pending += lingering.values()
        for pod in pods:
            try:
                if pod.uid not in lingering:
                    self._place(pod)
            except JobError as error:
                raise placed(error, f"Pod {quoted(pod.full_name)}") from None
        candidates = self._sorted.candidates
        candidates.sort(key=lambda c: c.pod.namespace)
        candidates.sort(key=lambda c: c.pod.name, reverse=True)
        candidates.sort(key=lambda c: (c.rank, -c.usage))
        return self._sorted

    def _place(self, pod: Pod) -> None:
        usage = self._usage(pod)
        if self._is_leaving(pod):
            evicted = self._recent.get(pod.uid)
            credit = usage or (evicted.memory_bytes if evicted else 0)
            self._sorted.pending.append(Leaving(*pod.key, credit))
        elif isinstance(verdict := self._verdict(pod, usage), str):
            self._sorted.spared[pod.key] = verdict
        else:
            self._sorted.candidates.append(verdict)

    def _usage(self, pod: Pod) -> int:
        sample = self._view.pod_samples.get(pod.key)
        created_at = objects.optional_time(pod.created_at)
        if not sample or sample.is_stale(
            self._view.now, self._request.node_metric_expiration_seconds
        ):
            return 0
        is_of_a_predecessor = created_at is not None and (sample.time or 0) < created_at
        return 0 if is_of_a_predecessor else sample.memory_bytes or 0

    def _is_leaving(self, pod: Pod) -> bool:
        if pod.is_terminal:
            return False
        if (due_at := objects.optional_time(pod.deleted_at)) is None:
            return pod.uid in self._recent
        return self._view.now < due_at - pod.deletion_grace_seconds + CREDIT_SECONDS

    def _verdict(self, pod: Pod, usage: int) -> Candidate | str:
        if pod.is_terminal:
            return "Finished"
        if pod.deleted_at:
            return "Terminating"
        if isinstance(rank := classes.rank_of(pod, self._request, self._policy), str):
            return rank
        budgets = self._view.budgets.covering(pod)
        applying = protections.that_apply(pod, self._request, usage, has_budget=bool(budgets))
        protection = next((reason for reason in applying if reason in self._protections), None)
        return protection or Candidate(pod, usage, rank, budgets)
