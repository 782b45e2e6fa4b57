"""The result of the job. A worker's journal stores a node's part, so fields may only be added."""

from collections.abc import Iterable

import msgspec

from fleetcrew.jobs.evict.candidates import Candidate
from fleetcrew.jobs.evict.pressure import Pressure
from fleetcrew.jobs.request import Result
from fleetcrew.kube.values import Value

ABORTED = "Aborted"


class Victim(Value, frozen=True):
    namespace: str
    name: str
    uid: str
    priority: int
    memory_bytes: int
    feature: str

    @classmethod
    def of(cls, candidate: Candidate) -> "Victim":
        pod = candidate.pod
        return cls(*pod.key, pod.uid, pod.spec.priority, candidate.usage, candidate.rank.feature)


class Pending(Value, frozen=True, order=True):
    namespace: str
    name: str
    memory_bytes: int


class PassedOver(Value, frozen=True, order=True):
    namespace: str
    name: str
    reason: str
    message: str = ""


class NodeReport(msgspec.Struct, rename="camel", frozen=True, kw_only=True):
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


def without_pods(pressure: Pressure) -> NodeReport:
    figures = pressure.figures
    return NodeReport(
        name=pressure.node,
        outcome=pressure.outcome or "",
        message=pressure.message,
        bytes_to_release=figures.bytes_to_release if figures and not pressure.outcome else 0,
        **(figures._asdict() if figures else {}),
    )


def result(mode: str, reports: Iterable[NodeReport]) -> Result:
    nodes = sorted(reports, key=lambda report: report.name)
    victim_count = sum(len(report.victims) for report in nodes)
    return {"mode": mode, "victimCount": victim_count, "nodes": msgspec.to_builtins(nodes)}
