import time
from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from fleetcrew.errors import invalid, quoted, within
from fleetcrew.jobs.status import grades
from fleetcrew.jobs.status.history import History, Thresholds
from fleetcrew.jobs.status.request import StatusRequest
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.jobs.status.summary import ResourceSummary
from fleetcrew.kube.pods import POD
from fleetcrew.model.node import NODE
from fleetcrew.model.source import Source
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.settings import Cluster


class Memory(Protocol):
    """Where a cluster's history is kept, with the clock that orders its observations."""

    def now(self) -> float: ...

    def update(self, change: Callable[[History], History]) -> History: ...


class _ThisRunOnly:
    def __init__(self) -> None:
        self._history = History()

    def now(self) -> float:
        return time.time()

    def update(self, change: Callable[[History], History]) -> History:
        self._history = change(self._history)
        return self._history


def grades_in_force(request: StatusRequest, source: Source) -> list[grades.Grade]:
    if request.resource_models or source.is_live:
        return grades.table(request.resource_models)
    clusters = source.objects(grades.KARMADA_CLUSTER, grades.KarmadaCluster)
    if len(clusters) > 1:
        raise invalid(f"objects: {len(clusters)} Clusters; keep one, or give `resourceModels`")
    for cluster in clusters:
        with within(f"Cluster {quoted(cluster.name)}: spec.resourceModels"):
            return grades.table(cluster.spec.resource_models)
    return grades.table([])


def _sums(request: StatusRequest, source: Source) -> StatusResult:
    return ResourceSummary(grades_in_force(request, source), *source.rooms_and_requested()).result()


def run(request: StatusRequest, context: Context, memory: Memory | None = None) -> StatusResult:
    source, memory = context.open(request), memory or _ThisRunOnly()
    has_own_models = bool(request.resource_models) and "resourceModels" in context.given_keys
    if source.is_live:
        return _of_live_cluster(request, context, source, memory, has_own_models)
    sums = _sums(request, source)
    if not has_own_models:
        now = memory.now()
        memory.update(lambda _: History().after_collection(sums, now))
    return sums


def _of_live_cluster(
    request: StatusRequest,
    context: Context,
    source: Source,
    memory: Memory,
    has_own_models: bool,
) -> StatusResult:
    from fleetcrew.clusters import health

    cluster = context.live(context.cluster(str(request.cluster)))
    thresholds = Thresholds(
        context.settings.ready_failure_threshold_seconds,
        context.settings.ready_success_threshold_seconds,
    )
    probed_at, probe = memory.now(), health.probe(cluster.server)
    history = memory.update(lambda past: past.after_probe(probe, probed_at, thresholds))
    if has_own_models:
        history = history.without_grades()
    if probe.holds and history.is_reported_ready:
        enablements, discovery = health.api_enablements(cluster.server)
        version = health.version(cluster.server)
        asked_at = memory.now()
        sums = _sums(request, source)
        collected_at = source.observed_at or asked_at
        fields = replace(sums, kubernetes_version=version, api_enablements=enablements)
        if not has_own_models:
            memory.update(lambda past: past.after_collection(fields, collected_at, discovery))
        history = history.with_collection(fields, collected_at, discovery)
    return replace(history.result(), observed_ready=probe.holds)


def _permissions(_cluster: Cluster | None) -> list[Permission]:
    """For the watcher."""
    return [Permission("watch", each.group, each.plural) for each in (NODE, POD)]


KIND = Kind("status", StatusRequest, StatusResult, run, reads=(NODE, POD), permissions=_permissions)
