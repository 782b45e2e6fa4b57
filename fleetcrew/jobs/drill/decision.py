"""Plays each loss of nodes on one layout of the cluster, and undoes it for the next."""

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from fleetcrew.jobs.drill import controllers
from fleetcrew.jobs.drill.adding import Adding
from fleetcrew.jobs.drill.blockers import Blockers
from fleetcrew.jobs.drill.losses import Loss
from fleetcrew.jobs.drill.outcome import Outcome
from fleetcrew.jobs.drill.request import How
from fleetcrew.jobs.drill.rescheduling import Rescheduling
from fleetcrew.jobs.drill.result import DrillResult, Scenario
from fleetcrew.kube import readable
from fleetcrew.model import node_origin
from fleetcrew.model.owners import Owners, WorkloadName
from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning.offers import Offers
from fleetcrew.scheduling.admission.quotas import Quotas
from fleetcrew.scheduling.disruption import DisruptionBudget
from fleetcrew.scheduling.layout import Layout
from fleetcrew.scheduling.options import Options

# The node controller's defaults. In a zone with that share of nodes down, it evicts slowly, and in
# a small one not at all. A zone that is wholly down is evicted at the usual pace.
_UNHEALTHY_SHARE, _FEWEST_UNHEALTHY = 0.55, 3

_NOTES = {
    "tight": "The room is tight: in its own order, kube-scheduler could leave pods out after "
    "losing {}.",
    "preempts": "Which pods are preempted depends on kube-scheduler's order after losing {}.",
    "returns": "Pods of {} tolerate the lost nodes' taints, so kube-scheduler may bind their "
    "replacements to those nodes again.",
    "unmodelled": "Pods of {} have constraints that are not modelled. They count as stranded, but "
    "may well come back.",
    "quota": "A quota of the namespace {} is exceeded, so the API server may refuse replacements.",
    "slow": "Losing {} takes most of a zone, but not all. The node controller then evicts slowly, "
    "and in a zone of up to 50 nodes not at all.",
    "control": "Losing {} takes half of the control plane or more. The drill assumes that it still "
    "works.",
    "rough": "The new nodes after losing {} were filled one by one, so fewer or cheaper ones may "
    "do.",
}


@dataclass(frozen=True, kw_only=True)
class Facts:
    view: ClusterView
    owners: Owners
    budgets: Sequence[DisruptionBudget]
    ordered: Collection[WorkloadName]
    offers: Offers
    options: Options


def decide(
    facts: Facts,
    losses: Sequence[Loss],
    how: How,
    warnings: Sequence[str],
    progress: Callable[[int], None],
) -> DrillResult:
    drill, scenarios = _Drill(facts, how), []
    for loss in losses:
        scenarios.append(drill.play(loss))
        progress(len(scenarios))
    buys = any(each.new_nodes or each.stranded for each in scenarios)
    of_prices = [*facts.offers.warnings, *facts.offers.group_warnings] if buys else []
    return DrillResult.of(scenarios, how, [*drill.warnings(), *warnings, *of_prices])


class _Drill:
    def __init__(self, facts: Facts, how: How) -> None:
        view = facts.view
        self._facts, self._how = facts, how
        self._layout = layout = Layout(view, facts.options, view.pods)
        self._rescheduling = Rescheduling(layout, how, facts.ordered)
        self._adding = Adding(layout, view, facts.offers, facts.options, how, facts.ordered)
        self._blockers = Blockers(facts.budgets, view.pods) if how == "Drain" else None
        self._workload_of = functools.cache(lambda pod: str(facts.owners.workload_of(pod)))
        self._down = {node.name for node in view.nodes if node.is_down}
        self._zones = {node.name: node_origin.zone(node) for node in view.nodes}
        self._zone_sizes = Counter(self._zones.values())
        self._control_plane = {n.name for n in view.nodes if node_origin.is_control_plane(n)}
        self._notes = defaultdict[str, set[str]](set)
        self._seen: set[object] = set()

    def play(self, loss: Loss) -> Scenario:
        layout = self._layout
        with layout.trial():
            outcome, lifted = self._rescheduling.lose([layout.index_of[n] for n in loss.nodes])
            is_ample = self._rescheduling.has_ample_room(lifted)
            if left := self._rescheduling.place(lifted, outcome, is_ample=is_ample):
                self._adding.settle(loss, left, outcome)
        if outcome.preempted or not (is_ample or left):
            self._notes["preempts" if outcome.preempted else "tight"].add(loss.name)
        self._note_nodes(loss)
        self._note_pods(lifted, outcome)
        lost = functools.cache(lambda: self._running_among(outcome.displaced))
        scenario = outcome.as_scenario(
            loss.name,
            len(loss.nodes),
            self._workload_of,
            lambda workload: self._running[workload] - lost()[workload],
        )
        if not self._blockers:
            return scenario
        blockers = self._blockers.of(outcome.displaced, outcome.stranded)
        return replace(scenario, blockers=blockers).judged()

    def warnings(self) -> Iterator[str]:
        self._notes["rough"].update(self._adding.roughly_priced)
        for kind, template in _NOTES.items():
            if names := self._notes[kind]:
                yield template.format(readable.first_few(sorted(names)))
        yield from self._blockers.warnings if self._blockers else ()
        yield from self._layout.reading_warnings()
        yield from self._adding.warnings

    @functools.cached_property
    def _running(self) -> Counter[str]:
        return self._running_among(list(self._layout.place_of))

    def _running_among(self, pods: Sequence[Pod]) -> Counter[str]:
        running = (pod for pod in pods if pod.phase != "Pending" and pod.node not in self._down)
        return Counter(map(self._workload_of, running))

    def _note_nodes(self, loss: Loss) -> None:
        control_plane = self._control_plane
        if control_plane and 2 * len(control_plane.intersection(loss.nodes)) >= len(control_plane):
            self._notes["control"].add(loss.name)
        down = Counter(map(self._zones.__getitem__, self._down.union(loss.nodes)))
        for zone in {self._zones[name] for name in loss.nodes} if self._how == "Failure" else ():
            size = self._zone_sizes[zone]
            if max(_UNHEALTHY_SHARE * size, _FEWEST_UNHEALTHY) <= down[zone] < size:
                self._notes["slow"].add(loss.name)

    def _note_pods(self, lifted: Sequence[Pod], outcome: Outcome) -> None:
        for pod, why in outcome.stranded.items():
            if why.reason == "UnsupportedConstraint":
                self._notes["unmodelled"].add(self._workload_of(pod))
        for pod in lifted:
            if pod.template not in self._seen:
                self._seen.add(pod.template)
                if controllers.may_return_to_lost_node(pod, self._how):
                    self._notes["returns"].add(self._workload_of(pod))
                if self._quotas(pod.namespace).refuse_replacement_of(pod.template):
                    self._notes["quota"].add(pod.namespace)

    @functools.cached_property
    def _quotas(self) -> Callable[[str], Quotas]:
        return functools.cache(functools.partial(Quotas, self._facts.view))
