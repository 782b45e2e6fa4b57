"""Carries out an eviction plan: one node at a time, one pod at a time, each through the gate."""

import contextlib
import time

import structlog

from fleetcrew.clusters import evictions as api
from fleetcrew.clusters.evictions import Answer, Outcome
from fleetcrew.errors import JobError
from fleetcrew.jobs.evict import report
from fleetcrew.jobs.evict.candidates import Candidate
from fleetcrew.jobs.evict.past import Eviction
from fleetcrew.jobs.evict.pressure import Pressure
from fleetcrew.jobs.evict.relief import Relief
from fleetcrew.jobs.evict.request import EvictRequest
from fleetcrew.jobs.evict.result import (
    ABORTED,
    EvictResult,
    NodeReport,
    PassedOver,
    Pending,
)
from fleetcrew.runs import evict
from fleetcrew.state.evictions import Evictions, JournalEntry, Stage
from fleetcrew.state.gate import Gate

from . import base

_THROTTLED_TRIES = 3
_LONGEST_WAIT_SECONDS = 10
_LEASE_RETRY_SECONDS = 2
# An eviction sent with less time than this left could not be waited for.
_LAST_SECONDS = 2
_OBJECTIONS = {
    "superseded": "the job's record is gone, or belongs to a later try",
    "lease": "the node's lease was lost",
    "stale": "its sample has expired meanwhile",
}
_STAGES: dict[Outcome, Stage] = {
    Outcome.ACCEPTED: "accepted",
    Outcome.GONE: "gone",
    Outcome.REFUSED: "refused",
    Outcome.THROTTLED: "refused",
    Outcome.UNCERTAIN: "open",
}

log = structlog.get_logger(__name__)


class _StopError(Exception):
    """Nothing more may be evicted from this node."""


def _work(request: EvictRequest, job: base.RunningJob) -> EvictResult:
    if request.cluster is None or job.context.cluster(request.cluster).snapshot:
        return evict.run(request, job.context)
    gate = job.gate(request.cluster, "evict", is_dry_run=request.mode == "DryRun")
    shared = Evictions(gate, job.tries)
    if request.writes:
        try:
            return _Round(request, job, gate, shared).run()
        finally:
            _leave_the_outcome_to_a_later_try(job, shared)
    survey = evict.Survey(request, job.context)
    from_events = survey.recall(shared.history(), shared.now())
    remembered = shared.remembered(survey.node_names)
    return evict.plan(survey, remembered, shared.now(), shared.budget_left(from_events))


def _leave_the_outcome_to_a_later_try(job: base.RunningJob, shared: Evictions) -> None:
    """The first outcome wins, and only the latest try knows of every victim."""
    if shared.is_superseded():
        log.warning("evict.superseded", job=job.id)
        raise base.PostponedError(0)


class _Round:
    def __init__(
        self, request: EvictRequest, job: base.RunningJob, gate: Gate, shared: Evictions
    ) -> None:
        self._request, self._job, self._gate, self._shared = request, job, gate, shared
        self._journal = shared.journal()
        if not self._journal.plans:  # a job that has begun must still report what it did
            gate.check()
        self._survey = evict.Survey(request, job.context)
        self._cluster = job.context.live(gate.cluster)
        history = shared.history()
        from_events = self._survey.recall(history, shared.now())
        if not gate.is_dry_run:
            shared.prune(history)
            shared.restore_budget(from_events)
        self._allowances = self._survey.allowances(shared.budget_left(from_events), shared.now())
        self._has_begun = bool(self._journal.plans)

    def run(self) -> EvictResult:
        reports = [self._resume(plan) for plan in self._journal.plans.values()]
        remembered = self._shared.remembered(self._survey.node_names)
        for found in self._survey.hottest_first(remembered, self._shared.now()):
            if found.node not in self._journal.plans:
                reports.append(report.without_pods(found) if found.outcome else self._visit(found))
        return report.result(self._request.mode, reports, self._survey.warnings)

    def _visit(self, found: Pressure) -> NodeReport:
        if self._gate.is_dry_run:
            return self._relieve(found.node)
        if not self._take(found.node):
            return report.without_pods(found.ended("Busy", "another job is relieving this node"))
        try:
            return self._relieve(found.node)
        except JobError as error:
            if not self._has_begun:
                raise
            # A failed job has no result, which would hide the pods that it has evicted.
            return report.without_pods(found.ended(ABORTED, error.message))
        finally:
            self._shared.release_node(found.node)

    def _take(self, node: str) -> bool:
        is_ours = self._shared.take_node(node)
        if not is_ours and self._job.tries > 1:
            raise base.PostponedError(_LEASE_RETRY_SECONDS)
        return is_ours

    def _relieve(self, node: str) -> NodeReport:
        """The node is judged again here, since another job may have had it until now."""
        remembered, now = self._shared.remembered([node])[node], self._shared.now()
        found = self._survey.assess(node, remembered, now)
        relief = self._survey.relief(found, remembered, now, self._allowances)
        if isinstance(relief, NodeReport):
            return relief
        while victim := relief.next_victim:
            try:
                self._follow(relief, self._ask_patiently(victim, found, relief))
            except _StopError as stop:
                relief.abort(str(stop))
        return relief.report()

    def _follow(self, relief: Relief, answer: Answer) -> None:
        match answer.outcome:
            case Outcome.ACCEPTED:
                relief.accept()
            case Outcome.GONE:
                relief.found_gone()
            case Outcome.REFUSED:
                is_self_explaining = answer.reason not in ("Refused", "Forbidden")
                relief.refuse(answer.reason, "" if is_self_explaining else answer.message)
            case _:
                if answer.outcome is Outcome.UNCERTAIN:
                    relief.doubt()
                raise _StopError(answer.message)

    def _ask_patiently(self, victim: Candidate, found: Pressure, relief: Relief) -> Answer:
        grace_seconds = victim.pod.spec.termination_grace_period_seconds
        since = self._cluster.server.last_answered_at() or int(self._shared.now())
        entry = JournalEntry(
            found.node,
            report.victim(victim),
            grace_seconds,
            f"{found.node}: {found.message}",
            lineage=self._survey.lineage_of(victim.pod, since),
        )
        for _ in range(_THROTTLED_TRIES - 1):
            if (answer := self._ask(entry, relief)).outcome is not Outcome.THROTTLED:
                return answer
            time.sleep(min(answer.wait_seconds, _LONGEST_WAIT_SECONDS))
        return self._ask(entry, relief)

    def _ask(self, entry: JournalEntry, relief: Relief) -> Answer:
        if self._cluster.server.seconds_left() < _LAST_SECONDS:
            raise _StopError("the job's time is up")
        sampled_at = self._survey.node_samples[entry.node].time or 0
        expires_at = sampled_at + self._request.node_metric_expiration_seconds
        try:
            if self._gate.is_dry_run:
                self._gate.check()
                return api.evict(self._cluster, entry.victim, dry_run=True)
            # Made now, so that the Event never waits for a Redis that has gone away meanwhile.
            eviction = self._shared.eviction(entry, sampled_at)
            objection = self._shared.begin(entry, eviction, relief.report(), expires_at)
        except JobError as error:
            raise _StopError(error.message) from None
        if objection == "budget":
            return Answer(Outcome.REFUSED, "FleetBudget")
        if objection:
            raise _StopError(_OBJECTIONS[objection])
        self._has_begun = True
        answer = api.evict(self._cluster, entry.victim, dry_run=False)
        self._leave_event(entry, answer, eviction)
        self._record(entry, answer)
        return answer

    def _leave_event(self, entry: JournalEntry, answer: Answer, eviction: Eviction) -> None:
        note = "; ".join(filter(None, (entry.reason, f"job {self._job.id}", answer.message)))
        succeeded = answer.outcome is Outcome.ACCEPTED
        record = eviction if succeeded or answer.outcome is Outcome.UNCERTAIN else None
        api.leave_event(self._cluster, entry.victim, note, record, succeeded=succeeded)

    def _record(self, entry: JournalEntry, answer: Answer) -> Stage:
        """The journal comes last: while it says `open`, a later try does the rest again."""
        stage, outcome = _STAGES[answer.outcome], api.AUDITED[answer.outcome]
        self._gate.record(entry.write, answer.reason or outcome, answer.message)
        if stage != "open":
            self._shared.settle(entry, stage)
        return stage

    def _resume(self, plan: NodeReport) -> NodeReport:
        """A node on which an earlier try began gets no new victim; what was begun is settled."""
        self._take(plan.name)
        try:
            stages = {e.victim.uid: self._settled(e) for e in self._journal.entries[plan.name]}
        finally:
            self._shared.release_node(plan.name)
        victims = [pod for pod in plan.victims if stages.get(pod.uid) == "accepted"]
        gone = [pod for pod in plan.victims if stages.get(pod.uid) == "gone"]
        undone = [pod for pod in plan.victims if pod not in victims + gone]
        for pod in plan.victims:
            if stages.get(pod.uid) in ("accepted", "open"):
                self._allowances.count_earlier(pod.namespace)
        return plan.with_pods(
            victims,
            [*plan.pending, *(Pending(pod.namespace, pod.name, pod.memory_bytes) for pod in gone)],
            [*plan.passed_over, *(PassedOver(pod.namespace, pod.name, ABORTED) for pod in undone)],
            aborted_because="an earlier try of this job was cut short",
        )

    def _settled(self, entry: JournalEntry) -> Stage:
        if entry.stage != "open":
            return entry.stage
        answer = api.look_again(self._cluster, entry.victim, "the worker died before the answer")
        with contextlib.suppress(JobError):  # the gate that admitted the eviction may be shut now
            self._gate.check()
            self._leave_event(entry, answer, self._shared.eviction(entry, 0))
        return self._record(entry, answer)


base.register(evict.KIND, _work)
