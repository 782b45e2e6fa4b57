"""Plays rolling updates through: new pods run where they can, and old ones go when they may.

The controller chooses which old pod goes first, and the scheduler which new one comes first. So a
rollout is played in two opposite orders. That finds a stall's cause, and proves nothing of others.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from fleetcrew.model.pod import Pod
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import carrying_out, planner
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import NewNode
from fleetcrew.scheduling.admission.quotas import Creation, Quotas
from fleetcrew.scheduling.equivalence import EquivalenceClass
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler

# Each purchase for a stalled rollout is for twice the pods of the one before.
_PURCHASES = 8


@dataclass(frozen=True, eq=False)
class Rollout:
    namespace: str
    old: Sequence[Pod]
    new: Sequence[Pod]
    """Those that admission allows once the old ones have gone."""
    replicas: int
    least_available: int
    is_refused_outright: bool
    """Whether admission would refuse its new pods whatever else the namespace holds."""

    @property
    def grows(self) -> bool:
        """Then its controller adds pods of the old revision first."""
        return self.replicas > len(self.old)


class Stall(NamedTuple):
    cause: str
    is_for_room: bool
    """Whether more nodes might end it."""
    is_certain: bool = True


class Rollouts:
    def __init__(
        self,
        rollouts: Sequence[Rollout],
        final: ClusterView,
        quotas_of: Callable[[str], Quotas],
        options: Options,
    ) -> None:
        """The view and the quotas are as after the rollouts, with the new pods still pending."""
        self._rollouts, self._quotas_of, self._options = rollouts, quotas_of, options
        # A hold means nothing to the scheduler, but keeps each rollout's pods in their own classes.
        holds = {pod: str(n) for n, rollout in enumerate(rollouts) for pod in rollout.new}
        pods = [replace(pod, hold=holds[pod]) if pod in holds else pod for pod in final.pods]
        old = (pod for rollout in rollouts for pod in rollout.old)
        self._view = dataclasses.replace(final, pods=[*pods, *old])

    def stalls(self) -> dict[Rollout, Stall]:
        """On today's nodes, in either of the two orders."""
        if not self._rollouts:
            return {}
        one, other = (self._played((), backwards=each).stalls() for each in (False, True))
        return other | one

    def ended_by(
        self, stalled: Sequence[Rollout], bought: Sequence[NewNode], offers: Offers
    ) -> tuple[list[NewNode], dict[Rollout, Stall]]:
        """The nodes to buy beside these, and the stalls that no purchase ends."""
        more: list[NewNode] = []
        for purchase in range(_PURCHASES + 1):
            play = self._played([*bought, *more], backwards=False)
            stalls = {r: s for r, s in play.stalls().items() if r in stalled and s.is_certain}
            helped = [rollout for rollout, stall in stalls.items() if stall.is_for_room]
            if not helped or purchase == _PURCHASES:
                break
            plan = planner.plan(play.as_view(helped, 2**purchase), offers, self._options)
            if not plan.new_nodes:
                break
            more += plan.new_nodes
        return more if len(stalls) < len(stalled) else [], stalls

    def _played(self, bought: Sequence[NewNode], *, backwards: bool) -> "_Play":
        view = carrying_out.with_nodes(self._view, bought)
        quotas = {each.namespace: self._quotas_of(each.namespace) for each in self._rollouts}
        play = _Play(view, self._rollouts, quotas, self._options, backwards=backwards)
        while play.step():
            pass
        return play


class _Play:
    def __init__(
        self,
        view: ClusterView,
        rollouts: Sequence[Rollout],
        quotas: Mapping[str, Quotas],
        options: Options,
        *,
        backwards: bool,
    ) -> None:
        self._view, self._quotas, self._backwards = view, quotas, backwards
        self._scheduler = Scheduler(view, options)
        self._indexes = {node.name: n for n, node in enumerate(self._scheduler.nodes)}
        self._old = {each: list(each.old[:: -1 if backwards else 1]) for each in rollouts}
        self._classes = defaultdict[Rollout | None, list[EquivalenceClass]](list)
        for pods in self._scheduler.classes:
            self._classes[rollouts[int(pods.hold)] if pods.hold else None].append(pods)
        for rollout in rollouts:
            for pods_of_revision, count in ((rollout.old, 1), (rollout.new, -1)):
                for pod in pods_of_revision:
                    quotas[rollout.namespace].charge(Creation(pod.template), count)

    def step(self) -> bool:
        """False once nothing changes."""
        before = self._scheduler.left.total(), sum(map(len, self._old.values()))
        for rollout in [None, *self._old][:: -1 if self._backwards else 1]:
            if rollout:
                self._take_away(rollout)
            for pods in self._classes[rollout]:
                self._schedule(pods, is_charged=rollout is None)
        return before != (self._scheduler.left.total(), sum(map(len, self._old.values())))

    def stalls(self) -> dict[Rollout, Stall]:
        return {each: self._stall(each) for each, old in self._old.items() if old}

    def as_view(self, stalled: Sequence[Rollout], pending: int) -> ClusterView:
        """As things stand, with so many pods of each of these rollouts waiting for a node."""
        scheduler, placed, waiting = self._scheduler, dict[Pod, str](), set[Pod]()
        for pods, counts in scheduler.placed.items():
            nodes = (scheduler.nodes[index].name for index in counts.elements())
            placed |= zip(pods.pods, nodes, strict=False)
        for pods in (pods for rollout in stalled for pods in self._classes[rollout]):
            waiting.update(pods.pods[scheduler.placed[pods].total() :][:pending])
        gone = {pod for each, old in self._old.items() for pod in set(each.old).difference(old)}
        kept = [
            replace(pod, hold="") if pod in waiting else pod
            for pod in self._view.pods
            if pod not in gone and (not pod.awaits_node or pod in placed or pod in waiting)
        ]
        return carrying_out.with_placed(dataclasses.replace(self._view, pods=kept), placed)

    def _running(self, rollout: Rollout) -> int:
        return sum(self._scheduler.placed[pods].total() for pods in self._classes[rollout])

    def _take_away(self, rollout: Rollout) -> None:
        old, running = self._old[rollout], self._running(rollout)
        while old and len(old) + running > rollout.least_available:
            pod = old.pop()
            self._quotas[rollout.namespace].charge(Creation(pod.template), -1)
            if pod.node in self._indexes:
                self._scheduler.count_bound([pod], self._indexes[pod.node], -1)

    def _schedule(self, pods: EquivalenceClass, *, is_charged: bool) -> None:
        if is_charged:
            self._scheduler.schedule(pods)
            return
        quotas, creation = self._quotas[pods.template.namespace], Creation(pods.template)
        before = self._scheduler.left[pods]
        most = min((room.replicas for room in quotas.rooms(creation)), default=before)
        self._scheduler.schedule(pods, most)
        quotas.charge(creation, before - self._scheduler.left[pods])

    def _stall(self, rollout: Rollout) -> Stall:
        pods = next((each for each in self._classes[rollout] if self._scheduler.left[each]), None)
        if pods is None:
            return Stall("its new pods are refused", is_for_room=False)
        if pods.obstacle:
            is_modelled = pods.obstacle.reason != "UnsupportedConstraint"
            return Stall(pods.obstacle.message, is_for_room=False, is_certain=is_modelled)
        rooms = self._quotas[rollout.namespace].rooms(Creation(pods.template))
        if full := next((room for room in rooms if not room.replicas), None):
            return Stall(full.obstacle().message, is_for_room=False)
        return Stall(self._scheduler.explain(pods), is_for_room=True)
