"""Sorts a node's pods: which are leaving, which are spared, and which could go."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.errors import JobError, placed, quoted
from fleetcrew.jobs.evict import classes, objects, past, protections, replacements
from fleetcrew.jobs.evict.classes import Rank
from fleetcrew.jobs.evict.past import CREDIT_SECONDS, Eviction, Past
from fleetcrew.jobs.evict.pressure import NodePolicy
from fleetcrew.jobs.evict.replacements import Replacements
from fleetcrew.jobs.evict.request import EvictRequest
from fleetcrew.jobs.evict.result import PassedOver
from fleetcrew.jobs.evict.samples import CLOCK_SKEW_SECONDS, PodSamples, Sample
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

    pods: Sequence[Pod]
    pod_samples: PodSamples
    sample: Sample
    budgets: Budgets
    past: Past
    now: float
    replacements: Replacements
    is_live: bool
    """Then `now`, the samples and the pods are each on a clock of their own."""


@dataclass
class Sorted:
    pending: list[Leaving] = field(default_factory=list)
    spared: list[PassedOver] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    """In the order in which they would go."""
    unmeasured: Eviction | None = None
    """One that the sample may include, and that freed an amount which nobody knows."""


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
        self._sampled = self._evictions_in_the_sample()

    def sort(self) -> Sorted:
        pods = self._view.pods
        running = {pod.uid for pod in pods if not pod.is_terminal}
        # These have gone, but the node's sample may still include them.
        lingering = {
            uid: Leaving(gone.namespace, gone.name, gone.memory_bytes)
            for uid, gone in self._sampled.items()
            if uid not in running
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

    def _evictions_in_the_sample(self) -> dict[str, Eviction]:
        view, found = self._view, {}
        by_uid = {pod.uid: pod for pod in view.pods}
        shown = past.shown_by(view.pods) if view.is_live else {}
        # A sample's age and its clock's lead look alike, so the greatest lead is assumed.
        lead_seconds = CLOCK_SKEW_SECONDS if view.is_live else 0
        for uid, eviction in (shown | view.past.evictions).items():
            leaving_seconds = min(eviction.grace_period_seconds, CREDIT_SECONDS)
            if not view.sample.may_include(eviction.time + lead_seconds, leaving_seconds):
                continue
            if eviction.is_measured:
                found[uid] = eviction
            elif uid in by_uid and (usage := self._usage(by_uid[uid])):
                found[uid] = replace(eviction, memory_bytes=usage)
            else:
                self._sorted.unmeasured = eviction
        return found

    def _place(self, pod: Pod) -> None:
        usage = self._usage(pod)
        if self._is_leaving(pod):
            self._sorted.pending.append(Leaving(*pod.key, self._credit(pod, usage)))
        elif isinstance(verdict := self._verdict(pod, usage), str):
            self._sorted.spared.append(PassedOver(*pod.key, verdict))
        elif why := self._view.replacements.why_spared(pod):
            self._sorted.spared.append(PassedOver(*pod.key, replacements.REASON, why))
        else:
            self._sorted.candidates.append(verdict)

    def _credit(self, pod: Pod, usage: int) -> int:
        sampled = self._sampled.get(pod.uid)
        if sampled and self._view.is_live:  # its own sample may show it shrinking first
            return max(usage, sampled.memory_bytes)
        evicted = self._recent.get(pod.uid) or sampled
        return usage or (evicted.memory_bytes if evicted else 0)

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
        now = self._view.now
        if self._view.is_live:  # the cluster's clock may be behind ours
            now = min(now, self._view.sample.time or now)
        return now < due_at - pod.deletion_grace_seconds + CREDIT_SECONDS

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
