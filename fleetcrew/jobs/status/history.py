"""What is remembered of a cluster between jobs, and how each observation changes it.

Workers store these structs, so a field may be added but never renamed or removed.
"""

from typing import NamedTuple

from msgspec.structs import asdict, replace

from fleetcrew.jobs.status.result import ClusterCondition, ProbeFault, StatusResult
from fleetcrew.kube import times
from fleetcrew.kube.values import Value


class Finding(Value, frozen=True):
    holds: bool
    reason: str
    message: str


class Condition(Value, frozen=True):
    finding: Finding
    since: float

    def written(self, name: str) -> ClusterCondition:
        return ClusterCondition(
            type=name,
            status=str(self.finding.holds),
            reason=self.finding.reason,
            message=self.finding.message,
            last_transition_time=times.rfc3339(self.since),
        )


def _followed(previous: Condition | None, finding: Finding, now: float) -> Condition:
    if previous and previous.finding.holds == finding.holds:
        return Condition(finding, previous.since)
    return Condition(finding, now)


class Thresholds(NamedTuple):
    failure_seconds: float
    success_seconds: float


class History(Value, frozen=True):
    observed_at: float = 0
    observed: Condition | None = None
    reported: Condition | None = None
    collected_at: float = 0
    collected: StatusResult | None = None
    discovery: Condition | None = None
    saved_at: float = 0
    """When a snapshot's file was last written, if that is known."""

    def after_probe(self, probe: Finding, now: float, thresholds: Thresholds) -> "History":
        """`Ready` flips only once the opposite has been seen for a threshold without a break."""
        if now < self.observed_at:
            return self
        observed = _followed(self.observed, probe, now)
        wait = thresholds.success_seconds if probe.holds else thresholds.failure_seconds
        reported = self.reported
        if not reported or reported.finding.holds == probe.holds or now - observed.since >= wait:
            reported = _followed(reported, probe, now)
        return replace(self, observed_at=now, observed=observed, reported=reported)

    def after_collection(
        self, fields: StatusResult, now: float, discovery: Finding | None = None
    ) -> "History":
        """A slow job does not overwrite what a later one has collected."""
        return self if now < self.collected_at else self.with_collection(fields, now, discovery)

    def with_collection(
        self, fields: StatusResult, now: float, discovery: Finding | None
    ) -> "History":
        """Fields that could not be collected this time keep their last values."""
        fresh = {name: value for name, value in asdict(fields).items() if value is not None}
        return replace(
            self,
            collected_at=now,
            collected=replace(self.collected or fields, **fresh),
            discovery=_followed(self.discovery, discovery, now) if discovery else self.discovery,
        )

    def without_grades(self) -> "History":
        """For a request with other models, to which the remembered grades do not apply."""
        if self.collected is None or (sums := self.collected.resource_summary) is None:
            return self
        sums = replace(sums, allocatable_modelings=None)
        collected = replace(self.collected, resource_summary=sums, ungraded_nodes=None)
        return replace(self, collected=collected)

    @property
    def is_reported_ready(self) -> bool:
        return self.reported is not None and self.reported.finding.holds

    def age_seconds(self, now: float) -> float | None:
        """Of the collected numbers, if there are any."""
        return round(max(now - self.collected_at, 0), 3) if self.collected else None

    def result(self) -> StatusResult:
        collected = self.collected or StatusResult()
        if self.observed is None or self.reported is None:  # a snapshot is never probed
            return collected
        conditions = [self.reported.written("Ready")]
        if self.discovery:
            conditions.append(self.discovery.written("CompleteAPIEnablements"))
        latest = self.observed.finding
        return replace(
            collected,
            observed_ready=latest.holds,
            conditions=conditions,
            # `Ready` tells of a fault only after its threshold.
            observed_fault=None if latest.holds else ProbeFault(latest.reason, latest.message),
            collected_at=times.rfc3339(self.collected_at) if self.collected else None,
        )
