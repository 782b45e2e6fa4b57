"""Each cluster's last status, and how far it can still be believed."""

import enum
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fleetcrew.errors import JobError
from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.history import Finding, History
from fleetcrew.jobs.status.result import GradeCount, NodeSummary, StatusResult
from fleetcrew.jobs.status.usage import Usage
from fleetcrew.settings import Cluster, Settings

# Numbers are stale after two missed turns of their schedule, and this long for the job itself.
_ALLOWANCE_SECONDS = 60
_UNSCHEDULED_TURN_SECONDS = 60


class Standing(enum.Enum):
    """In the order of the page: what needs attention comes first."""

    NOT_READY = "Not ready"
    FAILING = "Check failed"
    STALE = "Stale"
    UNSEEN = "Not observed"
    READY = "Ready"
    SNAPSHOT = "Snapshot"


def stale_after_seconds(cluster: Cluster, settings: Settings) -> float:
    turns = [
        schedule.every_seconds
        for schedule in settings.schedules
        if schedule.job == "status" and schedule.cluster_selector.matches(cluster.labels)
    ]
    return 2 * min(turns, default=_UNSCHEDULED_TURN_SECONDS) + _ALLOWANCE_SECONDS


@dataclass(frozen=True, kw_only=True)
class Row:
    cluster: Cluster
    history: History
    is_overdue: bool
    failure: JobError | None
    """Of the last scheduled status job, unless a later job has collected numbers."""

    @cached_property
    def status(self) -> StatusResult:
        return self.history.result()

    @cached_property
    def standing(self) -> Standing:
        observed = self.history.observed
        if self.status.is_ready is False:
            return Standing.NOT_READY
        if self.failure:
            return Standing.FAILING
        if not (observed or self.history.collected):
            return Standing.UNSEEN
        if self.is_overdue:
            return Standing.STALE
        return Standing.READY if observed else Standing.SNAPSHOT

    @property
    def has_old_numbers(self) -> bool:
        is_current = self.standing in (Standing.READY, Standing.SNAPSHOT)
        return bool(self.history.collected) and not is_current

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
    def usages(self) -> dict[str, Usage]:
        return usage.of_summary(self.status.resource_summary)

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


def in_order(rows: Sequence[Row]) -> list[Row]:
    standings = list(Standing)
    return sorted(rows, key=lambda row: (standings.index(row.standing), row.cluster.name))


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


def totals(rows: Sequence[Row]) -> Totals:
    usages = [each for row in rows for each in row.usages.values()]
    nodes = [row.nodes for row in rows if row.nodes]
    return Totals(
        standings=Counter(row.standing for row in rows),
        with_numbers=len(nodes),
        with_old_numbers=sum(row.has_old_numbers for row in rows),
        nodes=sum(summary.total_num for summary in nodes),
        ready_nodes=sum(summary.ready_num for summary in nodes),
        cpu=usage.total("cpu", usages),
        memory=usage.total("memory", usages),
        gpu=usage.total("gpu", usages),
    )
