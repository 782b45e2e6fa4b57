"""The queue's numbers in Prometheus's terms."""

from collections.abc import Collection, Iterator
from itertools import accumulate

import redis
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from fleetcrew.queue import names, statistics
from fleetcrew.runs import kinds
from fleetcrew.state import notices

_Counts = dict[tuple[str, ...], int]
_BACKLOG = {
    "fleetcrew_queue_length": "Jobs that wait for a worker.",
    "fleetcrew_queue_delayed": "Jobs that are not due yet.",
    "fleetcrew_queue_oldest_job_age_seconds": "How long the job at the front has waited.",
}


class QueueCollector(Collector):
    def __init__(self, client: redis.Redis) -> None:
        self._client = client

    def collect(self) -> Iterator[Metric]:
        gauges = [GaugeMetricFamily(*entry, labels=["queue"]) for entry in _BACKLOG.items()]
        for queue in names.QUEUES:
            for gauge, value in zip(gauges, statistics.backlog(self._client, queue), strict=True):
                gauge.add_metric([queue], value)
        counts = statistics.counts(self._client)
        yield from (
            *gauges,
            _jobs(counts),
            _redeliveries(counts),
            _durations(counts),
            _ignored(counts),
        )


class ReloadCollector(Collector):
    def __init__(self, broken: Collection[str]) -> None:
        self._broken = broken

    def collect(self) -> Iterator[Metric]:
        meaning = "1 while this gateway or a worker cannot reload a file of this kind."
        failing = GaugeMetricFamily("fleetcrew_reload_failing", meaning, labels=["file"])
        for subject in notices.SUBJECTS:
            failing.add_metric([subject], subject in self._broken)
        yield failing


def _jobs(counts: _Counts) -> Metric:
    jobs = CounterMetricFamily(
        "fleetcrew_jobs", "Ended jobs, by `succeeded` or error code.", labels=["kind", "outcome"]
    )
    from_zero = {("jobs", kind, "succeeded"): 0 for kind in kinds.NAMES}
    for (name, *labels), count in sorted((from_zero | counts).items()):
        if name == "jobs":
            jobs.add_metric(labels, count)
    return jobs


def _ignored(counts: _Counts) -> Metric:
    ignored = CounterMetricFamily(
        "fleetcrew_triggers_ignored",
        "Alerts and events that made no job.",
        labels=["hook", "reason"],
    )
    for (name, *labels), count in sorted(counts.items()):
        if name == "ignored":
            ignored.add_metric(labels, count)
    return ignored


def _redeliveries(counts: _Counts) -> Metric:
    redeliveries = CounterMetricFamily(
        "fleetcrew_job_redeliveries", "Tries after a job's first.", labels=["kind"]
    )
    for kind in kinds.NAMES:
        redeliveries.add_metric([kind], counts.get(("redeliveries", kind), 0))
    return redeliveries


def _durations(counts: _Counts) -> Metric:
    durations = HistogramMetricFamily(
        "fleetcrew_job_duration_seconds", "From a job's last start to its end.", labels=["kind"]
    )
    bounds = {str(ms): str(ms / 1000) for ms in statistics.DURATION_BUCKETS_MS} | {"more": "+Inf"}
    for kind in kinds.NAMES:
        totals = accumulate(counts.get(("took", kind, bucket), 0) for bucket in bounds)
        seconds = counts.get(("milliseconds", kind), 0) / 1000
        durations.add_metric([kind], list(zip(bounds.values(), totals, strict=True)), seconds)
    return durations
