"""The plan for one node, which is made again whenever the cluster refuses a victim."""

from collections.abc import Callable

from fleetcrew.jobs.evict import choice, report
from fleetcrew.jobs.evict.allowances import Allowances
from fleetcrew.jobs.evict.candidates import Candidate, Sorted
from fleetcrew.jobs.evict.choice import Choice
from fleetcrew.jobs.evict.pressure import Pressure
from fleetcrew.jobs.evict.result import ABORTED, NodeReport, PassedOver, Pending


class Relief:
    def __init__(
        self, pressure: Pressure, pods: Sorted, strategy: str, allowances: Allowances
    ) -> None:
        self._bare = report.without_pods(pressure)
        self._strategy = strategy
        self._allowances = allowances
        self._pending = [Pending(*leaving) for leaving in pods.pending]
        self._spared = list(pods.spared)
        self._open = pods.candidates
        self._accepted: list[Candidate] = []
        self._aborted_because = ""
        self._choice = Choice([], {})
        self._plan()

    @property
    def next_victim(self) -> Candidate | None:
        return next(iter(self._choice.victims), None)

    def accept(self) -> None:
        self._accepted.append(victim := self._choice.victims.pop(0))
        self._open.remove(victim)

    def found_gone(self) -> None:
        """The next victim had left by itself, so its memory counts as being released."""
        gone = self._choice.victims[0]
        self._open.remove(gone)
        self._pending.append(Pending(*gone.pod.key, gone.usage))
        self._plan()

    def refuse(self, reason: str, message: str = "") -> None:
        refused = self._choice.victims[0]
        if reason == "DisruptionBudget":
            self._allowances.exhaust_budget_of(refused)
        elif reason == "FleetBudget":
            self._allowances.exhaust_fleet_budget()
        namespace = refused.pod.namespace if reason == "Forbidden" else None
        self._spare(lambda c: c is refused or c.pod.namespace == namespace, reason, message)

    def doubt(self) -> None:
        """The next victim may yet go, so its allowances stay used whatever is planned next."""
        self._allowances.take(self._choice.victims[0])

    def abort(self, because: str) -> None:
        self._aborted_because = because
        self._spare(lambda _: True, ABORTED, "")

    def report(self) -> NodeReport:
        """With the victims still planned counted as if they had gone."""
        passed_over = (PassedOver(*c.pod.key, why) for c, why in self._choice.passed_over.items())
        return self._bare.with_pods(
            map(report.victim, self._accepted + self._choice.victims),
            self._pending,
            [*self._spared, *passed_over],
            self._aborted_because,
        )

    def _spare(self, is_spared: Callable[[Candidate], bool], reason: str, message: str) -> None:
        self._spared += [
            PassedOver(*c.pod.key, reason, message) for c in self._open if is_spared(c)
        ]
        self._open = [candidate for candidate in self._open if not is_spared(candidate)]
        self._plan()

    def _plan(self) -> None:
        for victim in self._choice.victims:
            self._allowances.give_back(victim)
        leaving = [pod.memory_bytes for pod in self._pending] + [c.usage for c in self._accepted]
        needed = self._bare.bytes_to_release - sum(leaving)
        self._choice = choice.choose(self._open, needed, self._strategy, self._allowances)
