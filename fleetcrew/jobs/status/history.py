"""What is remembered of a cluster between jobs, and how each observation changes it.

Workers store these structs, so a field may be added but never renamed or removed.
"""

from typing import Any, NamedTuple

from msgspec.structs import replace

from fleetcrew.jobs.request import Result
from fleetcrew.kube import times
from fleetcrew.kube.values import Value


class Finding(Value, frozen=True):
    holds: bool
    reason: str
    message: str


class Condition(Value, frozen=True):
    finding: Finding
    since: float

    def written(self, name: str) -> dict[str, str]:
        return {
            "type": name,
            "status": str(self.finding.holds),
            "reason": self.finding.reason,
            "message": self.finding.message,
            "lastTransitionTime": times.rfc3339(self.since),
        }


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
    collected: dict[str, Any] = {}
    discovery: Condition | None = None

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
        self, fields: Result, now: float, discovery: Finding | None = None
    ) -> "History":
        """A slow job does not overwrite what a later one has collected."""
        return self if now < self.collected_at else self.with_collection(fields, now, discovery)

    def with_collection(self, fields: Result, now: float, discovery: Finding | None) -> "History":
        """Fields that could not be collected this time keep their last values."""
        return replace(
            self,
            collected_at=now,
            collected=self.collected | fields,
            discovery=_followed(self.discovery, discovery, now) if discovery else self.discovery,
        )

    def without_grades(self) -> "History":
        """For a request with other models, to which the remembered grades do not apply."""
        collected = {key: value for key, value in self.collected.items() if key != "ungradedNodes"}
        if sums := collected.get("resourceSummary"):
            collected["resourceSummary"] = {
                key: value for key, value in sums.items() if key != "allocatableModelings"
            }
        return replace(self, collected=collected)

    @property
    def is_reported_ready(self) -> bool:
        return self.reported is not None and self.reported.finding.holds

    def age_seconds(self, now: float) -> float | None:
        """Of the collected numbers, if there are any."""
        return round(max(now - self.collected_at, 0), 3) if self.collected else None

    def result(self) -> Result:
        if self.observed is None or self.reported is None:  # a snapshot is never probed
            return self.collected
        conditions = [self.reported.written("Ready")]
        if self.discovery:
            conditions.append(self.discovery.written("CompleteAPIEnablements"))
        latest = self.observed.finding
        result: Result = {"observedReady": latest.holds, "conditions": conditions}
        if not latest.holds:  # `Ready` tells it only after its threshold
            result["observedFault"] = {"reason": latest.reason, "message": latest.message}
        if self.collected:
            return {**result, "collectedAt": times.rfc3339(self.collected_at), **self.collected}
        return result
