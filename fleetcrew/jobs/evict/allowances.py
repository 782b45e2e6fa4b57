"""How many more pods one job may evict: its limits, the budgets, and room on other nodes."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING

from fleetcrew.jobs.evict.candidates import Candidate
from fleetcrew.jobs.evict.request import EvictRequest
from fleetcrew.scheduling import disruption
from fleetcrew.scheduling.disruption import DisruptionBudget

if TYPE_CHECKING:
    from fleetcrew.jobs.evict.landing import Landing


def _budget_drawn_on(candidate: Candidate) -> DisruptionBudget | None:
    return disruption.drawn_on(candidate.pod, candidate.budgets)


class Allowances:
    def __init__(
        self, request: EvictRequest, fleet_budget: int | None, landing: "Callable[[], Landing]"
    ) -> None:
        """`landing` reads the whole cluster at its first call, so it is the last to be asked."""
        self._landing = landing if request.require_landing_place else None
        self._request = request
        self._fleet_budget = fleet_budget
        self._total = self._from_fleet_budget = 0
        self._by_node: Counter[str] = Counter()
        self._by_namespace: Counter[str] = Counter()
        self._by_budget: Counter[tuple[str, str]] = Counter()
        self._exhausted: set[tuple[str, str]] = set()

    def obstacle(self, candidate: Candidate) -> str | None:
        pod, asked = candidate.pod, self._request
        on_node, in_namespace = self._by_node[pod.node], self._by_namespace[pod.namespace]
        limits = (
            ("NodeLimit", on_node, asked.max_no_of_pods_to_evict_per_node),
            ("TotalLimit", self._total, asked.max_no_of_pods_to_evict_total),
            ("FleetBudget", self._from_fleet_budget, self._fleet_budget),
            ("NamespaceLimit", in_namespace, asked.max_no_of_pods_to_evict_per_namespace),
        )
        for reason, used, limit in limits:
            if limit is not None and used >= limit:
                return reason
        if pod.phase != "Pending" and len(candidate.budgets) > 1:
            return "MultiplePDBs"
        budget = _budget_drawn_on(candidate)
        if budget and not self._has_allowance(budget):
            return "DisruptionBudget"
        return "NoLandingPlace" if self._landing and not self._landing().find(candidate) else None

    def _has_allowance(self, budget: DisruptionBudget) -> bool:
        key = budget.namespace, budget.name
        return self._by_budget[key] < budget.allowance and key not in self._exhausted

    def take(self, candidate: Candidate, count: int = 1) -> None:
        self._total += count
        self._from_fleet_budget += count
        self._by_node[candidate.pod.node] += count
        self._by_namespace[candidate.pod.namespace] += count
        if budget := _budget_drawn_on(candidate):
            self._by_budget[budget.namespace, budget.name] += count
        if self._landing:
            self._landing().take(candidate, count)

    def give_back(self, candidate: Candidate) -> None:
        self.take(candidate, -1)

    def count_earlier(self, namespace: str) -> None:
        """A victim of an earlier try. The fleet budget and its disruption budget know of it."""
        self._total += 1
        self._by_namespace[namespace] += 1

    def exhaust_budget_of(self, candidate: Candidate) -> None:
        self._exhausted |= {(budget.namespace, budget.name) for budget in candidate.budgets}

    def exhaust_fleet_budget(self) -> None:
        self._fleet_budget = 0
