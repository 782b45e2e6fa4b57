"""What the last status, usage and drill jobs of each cluster found, in Prometheus's terms.

What is not known has no series, since a zero would be summed and drawn like a measurement.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import redis
from msgspec.structs import asdict
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fleetcrew.jobs.drill.result import VERDICTS
from fleetcrew.jobs.status.history import History
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.kube import quantity
from fleetcrew.model import packed
from fleetcrew.settings import Settings
from fleetcrew.state import clock, costs, drills, pauses, silences, status
from fleetcrew.state.mirror import leases, tables

_SUMS = {
    "allocatable": "What all nodes offer",
    "allocated": "The requests of pods that are bound to a node",
    "allocating": "The requests of pods that wait for a node",
}


class ClusterCollector(Collector):
    def __init__(self, client: redis.Redis, settings: Settings, clusters: Sequence[str]) -> None:
        self._client = client
        self._settings = settings
        self._clusters = clusters

    def collect(self) -> Iterator[Metric]:
        stored = status.histories(self._client, self._clusters)
        histories = {
            cluster: history or History()
            for cluster, history in zip(self._clusters, stored, strict=True)
        }
        results = {cluster: h.collected for cluster, h in histories.items() if h.collected}
        silent_since = silences.beginnings(self._client, self._clusters)
        now = clock.now(self._client)
        yield from _health(histories, now)
        yield _silent(dict(zip(self._clusters, silent_since, strict=True)), now)
        yield from self._mirror(now)
        yield from _nodes(results)
        yield from _resources(results)
        yield from _prices(costs.latest(self._client, self._clusters), now)
        yield from self._drills(now)
        yield from _paused(self._clusters, pauses.in_force(self._client, self._settings))

    def _drills(self, now: float) -> list[Metric]:
        """A schedule that has been removed must not keep an alert firing."""
        meaning = ", ".join(f"{number} {name}" for number, name in enumerate(VERDICTS))
        verdict = _gauge("drill_verdict", f"Of the last scheduled drill: {meaning}.", "schedule")
        down = _gauge("drill_workloads_down", "In that drill's worst scenario.", "schedule")
        age = _gauge("drill_age_seconds", "How long ago that drill ran.", "schedule")
        names = {each.name for each in self._settings.schedules}
        for cluster, by_schedule in drills.latest(self._client, self._clusters).items():
            for name in sorted(names & by_schedule.keys()):
                drill, labels = by_schedule[name], [cluster, name]
                verdict.add_metric(labels, VERDICTS.index(drill.verdict))
                down.add_metric(labels, drill.workloads_down)
                age.add_metric(labels, round(max(now - drill.found_at, 0), 3))
        return [verdict, down, age]

    def _mirror(self, now: float) -> list[Metric]:
        fresh = _gauge("mirror_fresh", "Whether jobs can answer from the mirror.")
        lag = _gauge("mirror_lag_seconds", "How long ago the mirror was last proven whole.")
        found = tables.standings(self._client, self._clusters, (packed.NODES, packed.PODS))
        for cluster, (standing, is_held) in zip(self._clusters, found, strict=True):
            if standing or is_held:
                fresh.add_metric([cluster], bool(standing and standing.is_fresh))
            if standing:
                lag.add_metric([cluster], round(max(now - standing.observed_at, 0), 3))
        alive = sum(leases.watchers(self._client, now).values())
        return [fresh, lag, GaugeMetricFamily("fleetcrew_watchers", "Live watchers.", value=alive)]


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"fleetcrew_cluster_{name}", meaning, labels=["cluster", *labels])


def _health(histories: dict[str, History], now: float) -> list[Metric]:
    has_data = _gauge("has_data", "Whether a status job has collected the cluster's numbers.")
    ready = _gauge("ready", "The cluster's Ready condition.")
    age = _gauge("data_age_seconds", "How long ago the cluster's numbers were observed.")
    for cluster, history in histories.items():
        has_data.add_metric([cluster], bool(history.collected))
        if history.reported:
            ready.add_metric([cluster], history.is_reported_ready)
        if (seconds := history.age_seconds(now)) is not None:
            age.add_metric([cluster], seconds)
    return [has_data, ready, age]


def _silent(beginnings: dict[str, float | None], now: float) -> Metric:
    silent = _gauge("silent_seconds", "How long the cluster has left workers without an answer.")
    for cluster, since in beginnings.items():
        if since is not None:
            silent.add_metric([cluster], round(max(now - since, 0), 3))
    return silent


def _nodes(results: dict[str, StatusResult]) -> list[Metric]:
    total = _gauge("nodes", "All nodes.")
    ready = _gauge("ready_nodes", "Nodes that are ready.")
    graded = _gauge("grade_nodes", "Nodes by their grade of free room, or `none`.", "grade")
    for cluster, result in results.items():
        if result.node_summary is None:
            continue
        total.add_metric([cluster], result.node_summary.total_num)
        ready.add_metric([cluster], result.node_summary.ready_num)
        for entry in result.grades:
            graded.add_metric([cluster, str(entry.grade)], entry.count)
        graded.add_metric([cluster, "none"], len(result.ungraded_nodes or ()))
    return [total, ready, graded]


def _resources(results: dict[str, StatusResult]) -> list[Metric]:
    gauges = {
        name: _gauge(name, f"{meaning}, in cores, bytes or pieces.", "resource")
        for name, meaning in _SUMS.items()
    }
    for cluster, result in results.items():
        if result.resource_summary is None:
            continue
        sums = asdict(result.resource_summary)
        # A result leaves zeros out, but a query that divides needs both of its sides.
        for resource in sorted({resource for name in _SUMS for resource in sums[name]}):
            for name, gauge in gauges.items():
                nanos = quantity.parse(sums[name].get(resource, 0)).nanos
                gauge.add_metric([cluster, resource], nanos / quantity.NANOS_PER_UNIT)
    return list(gauges.values())


def _prices(latest: dict[str, costs.Cost], now: float) -> list[Metric]:
    total = _gauge("hourly_price", "What all nodes cost an hour.", "currency", "source")
    idle = _gauge(
        "idle_hourly_price", "The part of that which no pod requests.", "currency", "source"
    )
    age = _gauge("price_age_seconds", "How long ago a usage job found those prices.")
    for cluster, cost in latest.items():
        if cost.hourly_price is None or cost.idle_price is None:
            continue
        labels = [cluster, cost.currency, cost.price_source]
        total.add_metric(labels, cost.hourly_price)
        idle.add_metric(labels, cost.idle_price)
        age.add_metric([cluster], round(max(now - cost.found_at, 0), 3))
    return [total, idle, age]


def _paused(clusters: Sequence[str], in_force: Sequence[pauses.Pause]) -> list[Metric]:
    """Windows are kept apart, or each day would raise the alert for a forgotten pause."""
    paused = _gauge("writes_paused", "Whether a pause stops this action here.", "action")
    closed = _gauge("window_closed", "1 while this action waits for a window.", "action")
    until = _gauge("writes_paused_until_seconds", "When the last of those ends.", "action")
    by_scope = defaultdict(list)
    for pause in in_force:
        by_scope[pause.cluster, pause.action].append(pause)
    for cluster in clusters:
        for action in pauses.ACTIONS:
            holding, labels = by_scope[cluster, action] + by_scope[None, action], [cluster, action]
            paused.add_metric(labels, any(each.by != pauses.BY_WINDOW for each in holding))
            if any(each.by == pauses.BY_WINDOW for each in holding):
                closed.add_metric(labels, 1)
            ends_ms = [each.until_ms or 0 for each in holding]
            if ends_ms and all(ends_ms):
                until.add_metric(labels, max(ends_ms) / 1000)
    return [paused, closed, until]
