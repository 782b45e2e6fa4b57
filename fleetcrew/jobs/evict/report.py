"""The job's result, from what was found on each node."""

from collections.abc import Iterable

from fleetcrew.jobs.evict.candidates import Candidate
from fleetcrew.jobs.evict.pressure import Pressure
from fleetcrew.jobs.evict.result import EvictResult, NodeReport, Victim


def victim(candidate: Candidate) -> Victim:
    pod = candidate.pod
    return Victim(*pod.key, pod.uid, pod.spec.priority, candidate.usage, candidate.rank.feature)


def without_pods(pressure: Pressure) -> NodeReport:
    figures = pressure.figures
    return NodeReport(
        name=pressure.node,
        outcome=pressure.outcome or "",
        message=pressure.message,
        bytes_to_release=figures.bytes_to_release if figures and not pressure.outcome else 0,
        **(figures._asdict() if figures else {}),
    )


def result(mode: str, reports: Iterable[NodeReport], warnings: list[str]) -> EvictResult:
    nodes = sorted(reports, key=lambda report: report.name)
    victim_count = sum(len(report.victims) for report in nodes)
    return EvictResult(mode, victim_count, nodes, warnings)
