from collections.abc import Iterable
from typing import Literal, get_args

import msgspec

from fleetcrew.jobs.drill.request import How
from fleetcrew.jobs.provision.growth import NewNodes
from fleetcrew.jobs.result import ClusterResult, Record
from fleetcrew.planning.prices.money import DOLLARS, PriceSource

DrillVerdict = Literal["Recovers", "NeedsNodes", "Degraded", "Outage"]
VERDICTS: tuple[DrillVerdict, ...] = get_args(DrillVerdict)
"""From the best to the worst."""


def worst(verdicts: Iterable[DrillVerdict]) -> DrillVerdict:
    return max(verdicts, key=VERDICTS.index, default="Recovers")


class Stranded(Record, frozen=True):
    workload: str
    pods: int
    left: int
    """How many pods of the workload run in the end."""
    reason: str
    message: str


class Preempted(Record, frozen=True):
    """Pods on surviving nodes that make way for displaced ones of higher priority."""

    workload: str
    pods: int
    by: list[str]
    stranded: int
    """How many of them find no node in their turn."""
    left: int


class Blocker(Record, frozen=True):
    name: str
    """Of a budget or a pod, as `namespace/Kind/name`."""
    reason: Literal["DisruptionBudget", "OptedOut"]
    message: str


class Move(Record, frozen=True):
    workload: str
    cluster: str
    replicas: int
    on_new_nodes: int
    """How many of these replicas need nodes that the cluster would have to add."""


class AddedNodes(NewNodes, frozen=True):
    cluster: str | msgspec.UnsetType = msgspec.UNSET
    """Only where a whole cluster is lost."""


class Scenario(Record, frozen=True, kw_only=True):
    name: str
    verdict: DrillVerdict
    nodes: int
    displaced: int
    """The sum of `rescheduled`, `onNewNodes` and the stranded pods."""
    rescheduled: int
    on_new_nodes: int
    stranded: list[Stranded]
    preempted: list[Preempted] = []
    blockers: list[Blocker] = []
    moves: list[Move] = []
    new_nodes: list[AddedNodes]
    total_price: float
    price_source: PriceSource | None
    """Null if nothing is bought."""

    @property
    def stranded_pods(self) -> int:
        return sum(each.pods for each in self.stranded)

    @property
    def down(self) -> list[str]:
        """The workloads that have no pod left."""
        preempted = {each.workload for each in self.preempted if each.stranded and not each.left}
        return sorted(preempted.union(each.workload for each in self.stranded if not each.left))

    @property
    def added_nodes(self) -> int:
        return sum(each.count for each in self.new_nodes)

    def judged(self) -> "Scenario":
        """With the verdict that its figures give."""
        is_short = self.stranded or self.blockers or any(p.stranded for p in self.preempted)
        found: DrillVerdict = "NeedsNodes" if self.new_nodes else "Recovers"
        found = "Outage" if self.down else "Degraded" if is_short else found
        return msgspec.structs.replace(self, verdict=found)


class DrillResult(ClusterResult, frozen=True, kw_only=True):
    verdict: DrillVerdict
    how: How
    scenarios: list[Scenario]
    """The worst first."""
    currency: str = DOLLARS
    warnings: list[str]

    @classmethod
    def of(cls, scenarios: Iterable[Scenario], how: How, warnings: Iterable[str]) -> "DrillResult":
        ranked = sorted(scenarios, key=_badness)
        return cls(
            verdict=worst(each.verdict for each in ranked),
            how=how,
            scenarios=ranked,
            warnings=list(dict.fromkeys(warnings)),
        )


def _badness(each: Scenario) -> tuple[int, int, int, int, str]:
    rank = VERDICTS.index(each.verdict)
    return -rank, -len(each.down), -each.stranded_pods, -each.on_new_nodes, each.name
