"""What keeps a drain from ever ending."""

from collections.abc import Collection, Iterator, Sequence

from fleetcrew.jobs.drill.result import Blocker
from fleetcrew.kube import readable
from fleetcrew.model.pod import Pod
from fleetcrew.scheduling import disruption
from fleetcrew.scheduling.disruption import Budgets, DisruptionBudget


class Blockers:
    def __init__(self, budgets: Sequence[DisruptionBudget], pods: Sequence[Pod]) -> None:
        self._budgets = Budgets(budgets)
        self._covered = self._budgets.counted(pod for pod in pods if not pod.deleted_at)
        self._exhausted: set[str] = set()

    def of(self, displaced: Sequence[Pod], stranded: Collection[Pod]) -> list[Blocker]:
        found = {each.name: each for each in self._found(displaced, stranded)}
        return [found[name] for name in sorted(found)]

    @property
    def warnings(self) -> list[str]:
        if not self._exhausted:
            return []
        names = readable.first_few(sorted(self._exhausted))
        return [f"A drain would wait until more pods are ready under these budgets: {names}."]

    def _found(self, displaced: Sequence[Pod], stranded: Collection[Pod]) -> Iterator[Blocker]:
        away = self._budgets.counted(stranded)
        evicted = self._budgets.counted(displaced)
        for pod in displaced:
            name, covering = f"{pod.namespace}/Pod/{pod.name}", self._budgets.covering(pod)
            if annotation := disruption.pod_opt_out(pod):
                yield Blocker(
                    name, "OptedOut", f"its annotation {annotation} keeps autoscalers off"
                )
            elif len(covering) > 1:
                message = "several budgets cover it, so the API server refuses to evict it"
                yield Blocker(name, "DisruptionBudget", message)
            if len(covering) == 1 and pod.phase != "Pending":
                key = covering[0].namespace, covering[0].name
                yield from self._of_budget(covering[0], evicted[key], away[key])

    def _of_budget(self, budget: DisruptionBudget, evicted: int, away: int) -> Iterator[Blocker]:
        name = f"{budget.namespace}/PodDisruptionBudget/{budget.name}"
        most = budget.most_away(self._covered[budget.namespace, budget.name])
        if not most:
            yield Blocker(
                name, "DisruptionBudget", "it allows no eviction, even with all pods ready"
            )
        elif away > most:
            message = f"it lets {most:,} of {evicted:,} pods be away, and {away:,} would not return"
            yield Blocker(name, "DisruptionBudget", message)
        elif not budget.allowance:
            self._exhausted.add(name)
