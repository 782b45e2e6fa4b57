"""Takes nodes out of a layout, and places their pods on the others as kube-scheduler would."""

from collections import Counter
from collections.abc import Collection, Sequence

from fleetcrew.jobs.drill import controllers
from fleetcrew.jobs.drill.outcome import Outcome
from fleetcrew.jobs.drill.request import How
from fleetcrew.model.owners import WorkloadName
from fleetcrew.model.pod import Pod
from fleetcrew.scheduling.ample_room import AmpleRoom
from fleetcrew.scheduling.layout import Layout
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.victims import Preemption

# Where any order will do, so many pods are first tried on the roomiest nodes.
_FEW_PODS = 500


class Rescheduling:
    def __init__(self, layout: Layout, how: How, ordered: Collection[WorkloadName]) -> None:
        self._layout, self._how, self._ordered = layout, how, ordered
        self._room, self._preemption = AmpleRoom(layout), Preemption(layout)

    def lose(self, nodes: Sequence[int]) -> tuple[Outcome, list[Pod]]:
        """Gives the pods that their controllers make again too. They are lifted."""
        layout = self._layout
        outcome = Outcome([pod for index in nodes for pod in layout.tenants(index)])
        for pod in outcome.displaced:
            if obstacle := self._why_not_replaced(pod):
                outcome.stranded[pod] = obstacle
            if self._how != "Failure":
                layout.lift(pod)
            elif not controllers.stays_on_unreachable_node(pod):
                index = layout.place_of[pod]
                layout.lift(pod)
                layout.leave_terminating(pod, index)
        for index in nodes:
            layout.close(index, controllers.TAINTS[self._how])
            if self._how == "Removal":
                layout.remove(index)
        self._strand_successors(outcome)
        return outcome, [pod for pod in outcome.displaced if pod not in outcome.stranded]

    def has_ample_room(self, lifted: Sequence[Pod]) -> bool:
        return not lifted or self._room.is_there_for(
            Counter(map(self._layout.class_of.__getitem__, lifted))
        )

    def place(self, lifted: Sequence[Pod], outcome: Outcome, *, is_ample: bool) -> list[Pod]:
        """Gives the pods that find no node. Those that wait for others get another try."""
        layout, displaced = self._layout, set(outcome.displaced)
        before = controllers.predecessors(lifted, self._ordered)
        waiting, tried = dict.fromkeys(lifted), set[Pod]()
        self._preemption.begin()
        while due := [p for p in waiting if p not in tried and before.get(p) not in waiting]:
            placed = len(layout.place_of)
            for _, alike in layout.in_turn(due):
                left = self._on_free_room(alike, is_easy=is_ample and len(lifted) <= _FEW_PODS)
                for pod, victims in self._preemption.place(left) if left else ():
                    placed = -1
                    for victim in victims:
                        if victim not in displaced:
                            outcome.preempted.setdefault(victim, pod)
                        if obstacle := self._why_not_again(victim):
                            outcome.stranded[victim] = obstacle
                        else:
                            waiting[victim] = None
            waiting = {pod: None for pod in waiting if pod not in layout.place_of}
            tried = {pod for pod in (*tried, *due) if pod in waiting}
            if len(layout.place_of) != placed:
                tried = {pod for pod in tried if not layout.class_of[pod].is_ruled}
        return list(waiting)

    def _on_free_room(self, alike: list[Pod], *, is_easy: bool) -> list[Pod]:
        layout, pods = self._layout, self._layout.class_of[alike[0]]
        if is_easy and not pods.spec.affinity.pod_affinity.required:
            alike = layout.place(alike, layout.roomiest(pods))
        return alike and layout.place_anywhere(alike)

    def _why_not_replaced(self, pod: Pod) -> Obstacle | None:
        if obstacle := controllers.why_not_replaced(pod, self._how):
            return obstacle
        if self._how == "Failure" and self._layout.has_claim_for_one_pod(pod):
            return controllers.HOLDS_ITS_CLAIM
        return self._layout.class_of[pod].obstacle

    def _why_not_again(self, victim: Pod) -> Obstacle | None:
        obstacle = controllers.why_not_replaced(victim, "Removal")
        return obstacle or self._layout.class_of[victim].obstacle

    def _strand_successors(self, outcome: Outcome) -> None:
        for later, earlier in controllers.predecessors(outcome.displaced, self._ordered).items():
            if earlier in outcome.stranded:
                outcome.stranded.setdefault(later, outcome.stranded[earlier])
