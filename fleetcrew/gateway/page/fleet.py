"""Each cluster's last status, and how far it can still be believed."""

import enum
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from fleetcrew.errors import JobError
from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.history import Finding, History
from fleetcrew.jobs.status.result import GradeCount, NodeSummary, ResourceSums, StatusResult
from fleetcrew.jobs.status.usage import Usage
from fleetcrew.settings import Cluster, Schedule, Settings
from fleetcrew.state.costs import Cost

# Numbers are stale after two missed turns of their schedule, and this long for the job itself.
_ALLOWANCE_SECONDS = 60
_UNSCHEDULED_TURN_SECONDS = 60
# Twice the clusters of a very large fleet.
_SUMS_KEPT = 8192

_Amounts = tuple[tuple[str, str], ...]


class Standing(enum.Enum):
    """In the order of the page: what needs attention comes first."""

    NOT_READY = "Not ready"
    FAILING = "Check failed"
    NO_READY_NODE = "No ready node"
    STALE = "Stale"
    UNSEEN = "Not observed"
    READY = "Ready"
    SNAPSHOT = "Snapshot"

    @cached_property
    def position(self) -> int:
        return list(Standing).index(self)

    @cached_property
    def word(self) -> str:
        return self.value.lower().replace(" ", "-")


def sweeps_of(cluster: Cluster, settings: Settings) -> list[Schedule]:
    return [
        schedule
        for schedule in settings.schedules
        if schedule.job == "status" and schedule.cluster_selector.matches(cluster.labels)
    ]


def stale_after_seconds(sweeps: Sequence[Schedule]) -> float:
    turn = min((each.every_seconds for each in sweeps), default=_UNSCHEDULED_TURN_SECONDS)
    return 2 * turn + _ALLOWANCE_SECONDS


@lru_cache(_SUMS_KEPT)
def _usages(offered: _Amounts, requested: _Amounts, pending: _Amounts) -> Mapping[str, Usage]:
    """Parsing them would be half of a refresh, and few change between two refreshes."""
    return usage.of_summary(ResourceSums(dict(offered), dict(requested), dict(pending)))


@dataclass(frozen=True, kw_only=True)
class Row:
    cluster: Cluster
    history: History
    cost: Cost | None
    is_paused: bool
    is_overdue: bool
    failure: JobError | None
    """Of the last scheduled status job, unless a later job has collected numbers."""

    @property
    def status(self) -> StatusResult:
        return self.history.collected or StatusResult()

    @cached_property
    def standing(self) -> Standing:
        observed = self.history.observed
        if observed and not (observed.finding.holds and self.history.is_reported_ready):
            return Standing.NOT_READY
        if self.failure:
            return Standing.FAILING
        if not (observed or self.history.collected):
            return Standing.UNSEEN
        if self.is_overdue:
            return Standing.STALE
        if self.nodes and not self.nodes.ready_num:
            return Standing.NO_READY_NODE
        return Standing.READY if observed else Standing.SNAPSHOT

    @property
    def has_old_numbers(self) -> bool:
        is_old = self.standing in (Standing.NOT_READY, Standing.FAILING, Standing.STALE)
        return is_old and bool(self.history.collected)

    @property
    def is_snapshot(self) -> bool:
        return self.history.collected is not None and self.history.observed is None

    @property
    def state_words(self) -> list[str]:
        """What the filter finds it by."""
        also = {"paused": self.is_paused, "stale": self.has_old_numbers}
        return [self.standing.word, *(word for word, holds in also.items() if holds)]

    def share_of(self, resource: str) -> float | None:
        found = usage.total(resource, self.usages.values())
        return (
            found.requested_nanos / found.offered_nanos if found and found.offered_nanos else None
        )

    @property
    def mean_grade(self) -> float | None:
        nodes = sum(each.count for each in self.grades)
        return sum(each.grade * each.count for each in self.grades) / nodes if nodes else None

    @property
    def faults(self) -> list[Finding]:
        """The latest probe's fault, or else the one for which `Ready` has not flipped back yet."""
        history = self.history
        probes = [c.finding for c in (history.observed, history.reported) if c]
        faults = [finding for finding in probes if not finding.holds][:1]
        if self.failure:
            faults.append(Finding(False, self.failure.code, self.failure.message))
        if history.discovery and not history.discovery.finding.holds:
            faults.append(history.discovery.finding)
        return faults

    @property
    def nodes(self) -> NodeSummary | None:
        return self.status.node_summary

    @cached_property
    def usages(self) -> Mapping[str, Usage]:
        if (sums := self.status.resource_summary) is None:
            return {}
        parts = (sums.allocatable, sums.allocated, sums.allocating)
        return _usages(*(tuple(part.items()) for part in parts))

    @property
    def gpus(self) -> list[Usage]:
        return [each for each in self.usages.values() if each.is_gpu]

    @property
    def grades(self) -> list[GradeCount]:
        return self.status.grades

    @property
    def ungraded(self) -> dict[str, list[str]]:
        """The names of nodes, by the reason why they have no grade."""
        by_reason: dict[str, list[str]] = {}
        for node in self.status.ungraded_nodes or ():
            by_reason.setdefault(node.reason, []).append(node.name)
        return by_reason


class Bill(NamedTuple):
    hourly: float
    idle: float
    is_estimate: bool
    currency: str
    clusters: int


@dataclass(frozen=True, kw_only=True)
class Totals:
    standings: Counter[Standing]
    with_numbers: int
    with_old_numbers: int
    nodes: int
    ready_nodes: int
    cpu: Usage | None
    memory: Usage | None
    gpu: Usage | None
    bill: Bill | None


def totals(rows: Sequence[Row], currency: str) -> Totals:
    usages = [each for row in rows for each in row.usages.values()]
    nodes = [row.nodes for row in rows if row.nodes]
    return Totals(
        standings=Counter(sorted((row.standing for row in rows), key=lambda each: each.position)),
        with_numbers=len(nodes),
        with_old_numbers=sum(row.has_old_numbers for row in rows),
        nodes=sum(summary.total_num for summary in nodes),
        ready_nodes=sum(summary.ready_num for summary in nodes),
        cpu=usage.total("cpu", usages),
        memory=usage.total("memory", usages),
        gpu=usage.total("gpu", usages),
        bill=_bill([row.cost for row in rows if row.cost], currency),
    )


def _bill(costs: Sequence[Cost], currency: str) -> Bill | None:
    known = [each for each in costs if each.hourly_price is not None and each.currency == currency]
    if not known:
        return None
    return Bill(
        hourly=sum(each.hourly_price or 0 for each in known),
        idle=sum(each.idle_price or 0 for each in known),
        is_estimate=any(each.price_source == "rates" for each in known),
        currency=currency,
        clusters=len(known),
    )
