"""A worker's journal stores a node's report, so fields may only be added."""

from collections.abc import Iterable

import msgspec

from fleetcrew.jobs.result import ClusterResult, Record

ABORTED = "Aborted"


class Victim(Record, frozen=True):
    namespace: str
    name: str
    uid: str
    priority: int
    memory_bytes: int
    feature: str


class Pending(Record, frozen=True, order=True):
    namespace: str
    name: str
    memory_bytes: int


class PassedOver(Record, frozen=True, order=True, omit_defaults=True):
    namespace: str
    name: str
    reason: str
    message: str = ""


class NodeReport(Record, frozen=True, kw_only=True):
    name: str
    outcome: str
    message: str
    capacity_bytes: int | None = None
    used_bytes: int | None = None
    usage_percent: int | None = None
    threshold_percent: int | None = None
    lower_percent: int | None = None
    bytes_to_release: int = 0
    bytes_pending: int = 0
    bytes_released: int = 0
    victims: list[Victim] = []
    pending: list[Pending] = []
    passed_over: list[PassedOver] = []

    def with_pods(
        self,
        victims: Iterable[Victim],
        pending: Iterable[Pending],
        passed_over: Iterable[PassedOver],
        aborted_because: str = "",
    ) -> "NodeReport":
        victims, pending = list(victims), sorted(pending)
        bytes_pending = sum(pod.memory_bytes for pod in pending)
        bytes_released = sum(pod.memory_bytes for pod in victims)
        if bytes_pending >= self.bytes_to_release and not victims:
            outcome = "AlreadyReleasing"
        elif bytes_pending + bytes_released >= self.bytes_to_release:
            outcome = "TargetMet"
        else:
            outcome = ABORTED if aborted_because else "TargetNotMet"
        return msgspec.structs.replace(
            self,
            outcome=outcome,
            message=f"{self.message}; {aborted_because}" if outcome == ABORTED else self.message,
            bytes_pending=bytes_pending,
            bytes_released=bytes_released,
            victims=victims,
            pending=pending,
            passed_over=sorted(passed_over),
        )


class EvictResult(ClusterResult, frozen=True):
    mode: str
    victim_count: int
    nodes: list[NodeReport]
    warnings: list[str] = []
