"""Carries out a drain's actions. Every write passes the gate, under the lease."""

from msgspec.structs import replace

from fleetcrew.clusters import evictions as api
from fleetcrew.clusters.evictions import Answer, Outcome
from fleetcrew.jobs.consolidate.drain import Action, Drain, Next
from fleetcrew.jobs.evict.past import Eviction
from fleetcrew.jobs.evict.result import Victim
from fleetcrew.jobs.launching import nodes
from fleetcrew.model.node import Node
from fleetcrew.model.pod import Pod
from fleetcrew.providers.base import FatalError
from fleetcrew.state.gate import Write

from ..provision import acting, ordering
from .drainer import Drainer

_REASON = "its node is being drained, to save money"


class Progress:
    def __init__(self, drainer: Drainer, drain: Drain) -> None:
        self._drainer, self._launcher = drainer, drainer.launcher
        self.drain = drain
        """As it is stored."""

    def store(self, drain: Drain) -> None:
        self.drain = self._drainer.drains.store(drain)

    def call_sweep(self) -> None:
        self._launcher.call()

    def order(self, step: Next) -> None:
        """It may be repeated: the launches have their ids, and a create of each counts once."""
        launcher, shared = self._launcher, self._launcher.launches
        if launches := step.then.launches:
            for launch in launches:
                if shared.get(launch.id) is None:
                    shared.store(None, launch)
            ordering.call_consumers(*ordering.fill_channel(launches, launcher), launcher)
        self.store(step.then)

    def patch(self, step: Next) -> Node:
        """Gives the Node as it then is."""
        drainer, launcher, node = self._drainer, self._launcher, step.node
        assert node
        if step.action is Action.CORDON:
            gate, reason, outcome = drainer.gate, "it is to be drained", "Cordoned"
            changes = nodes.cordon(launcher.launches.now())
            # So that sweeps go on even if the cluster now leaves the fleet.
            if launch := launcher.launches.get(nodes.launch_id(node)):
                launcher.launches.store(
                    launch, replace(launch, removal=launch.removal or "Cordoned")
                )
        else:
            gate, reason = drainer.undoing_gate, f"its drain has stopped: {step.then.message}"
            outcome = "Spared" if nodes.cordoned_at(node) is None else "Uncordoned"
            changes = nodes.release(node, step.then.spared_until)
        with launcher.writing(node.name, node.metadata.uid, reason, outcome, gate):
            node = acting.patch(launcher, node, changes)
        self.store(step.then)
        return node

    def evict(self, step: Next, seen_at: float) -> set[str]:
        """Gives the pods that need not be asked again in this look, by uid."""
        drainer, pod, before = self._drainer, step.pod, self.drain
        assert pod
        write = Write(
            kind="Pod", namespace=pod.namespace, name=pod.name, uid=pod.uid, reason=_REASON
        )
        if not (
            drainer.evictions_left and drainer.drains.admit_eviction(write, step.then, seen_at)
        ):
            return {pod.uid}
        self.drain = step.then
        victim = Victim(pod.namespace, pod.name, pod.uid, pod.spec.priority, 0, "")
        answer = api.evict(self._launcher.live, victim, dry_run=False)
        drainer.gate.record(write, answer.reason or api.AUDITED[answer.outcome], answer.message)
        if answer.outcome in (Outcome.ACCEPTED, Outcome.UNCERTAIN):
            self._leave_event(pod, victim, answer)
        if answer.outcome in (Outcome.REFUSED, Outcome.THROTTLED):
            self.store(before)
            if pod.uid not in before.evicted:
                drainer.drains.budget.give_slot_back(pod.uid)
            return self._after_refusal(pod, answer)
        return {pod.uid}

    def _after_refusal(self, pod: Pod, answer: Answer) -> set[str]:
        """A budget may relent, but not for the pod's replicas within this look."""
        if answer.outcome is Outcome.REFUSED and answer.reason != "DisruptionBudget":
            raise FatalError(f"the eviction of {pod.full_name} was refused: {answer.message}")
        pods = self._drainer.facts.keeping.view.pods
        return {each.uid for each in pods if each.template is pod.template}

    def _leave_event(self, pod: Pod, victim: Victim, answer: Answer) -> None:
        grace_seconds, now = (
            pod.spec.termination_grace_period_seconds,
            self._launcher.launches.now(),
        )
        record = Eviction(*pod.key, pod.uid, 0, grace_seconds, now, pod.node, is_measured=False)
        note = f"{pod.node}: {_REASON}; job {self._drainer.job.id}"
        succeeded = answer.outcome is Outcome.ACCEPTED
        api.leave_event(self._launcher.live, victim, note, record, succeeded=succeeded)
