import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from fleetcrew.clusters import memory_samples
from fleetcrew.clusters.failures import NoSamplesError
from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.evict import candidates, objects, pressure, report, samples
from fleetcrew.jobs.evict.addressing import NodeDirectory
from fleetcrew.jobs.evict.allowances import Allowances
from fleetcrew.jobs.evict.objects import NODE_SLO
from fleetcrew.jobs.evict.past import Eviction, Pasts
from fleetcrew.jobs.evict.pressure import Pressure
from fleetcrew.jobs.evict.relief import Relief
from fleetcrew.jobs.evict.request import BEST_EFFORT, OPTED_IN, EvictRequest
from fleetcrew.jobs.evict.result import EvictResult, NodeReport
from fleetcrew.jobs.evict.samples import Sample
from fleetcrew.kube import times
from fleetcrew.kube.pods import POD
from fleetcrew.model.node import NODE
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.scheduling.disruption import PDB, Budgets, DisruptionBudget
from fleetcrew.settings import Cluster


class Survey:
    """Nodes and their samples, read at once. Pods are read only for a node that needs relief."""

    def __init__(self, request: EvictRequest, context: Context) -> None:
        self._request = request
        self.source = source = context.open(request)
        _check(request, is_snapshot=not source.is_live)
        directory = NodeDirectory(source.nodes())
        self._nodes = {node.name: node for node in directory.chosen(request.node)}
        self._pasts = Pasts(request)
        self._samples: memory_samples.SampleSource
        self.snapshot_time = None
        if not source.is_live:
            self._samples = saved = memory_samples.FromSnapshot(source)
            self.snapshot_time = times.parse(request.now) if request.now else saved.latest_time()
        else:
            cluster = context.cluster(str(request.cluster))
            self._samples = memory_samples.of_live_cluster(
                context.live(cluster), cluster.metrics, context.settings, directory
            )
        self._slos = {s.name: s.spec.thresholds for s in source.objects(NODE_SLO, objects.NodeSlo)}
        self._why_no_samples = ""
        try:
            self.node_samples = self._samples.of_nodes()
        except NoSamplesError as error:
            self.node_samples, self._why_no_samples = dict[str, Sample](), str(error)

    @property
    def node_names(self) -> list[str]:
        return list(self._nodes)

    def assess(self, node: str, remembered: Iterable[Eviction], now: float | None) -> Pressure:
        policy = pressure.policy_of(self._request, self._slos.get(node))
        past, sample = self._pasts.of(node, remembered), self.node_samples.get(node)
        found = pressure.assess(self._request, self._nodes[node], policy, sample, past, now)
        if found.outcome == "NoNodeMetrics" and self._why_no_samples:
            return found.ended(found.outcome, self._why_no_samples)
        return found

    def hottest_first(
        self, remembered: Mapping[str, Sequence[Eviction]], now: float | None
    ) -> list[Pressure]:
        found = [self.assess(node, remembered.get(node, ()), now) for node in self._nodes]
        return sorted(found, key=lambda p: (-p.figures.usage_percent if p.figures else 0, p.node))

    def relief(
        self,
        found: Pressure,
        remembered: Iterable[Eviction],
        now: float | None,
        allowances: Allowances,
    ) -> Relief | NodeReport:
        """The plan for a node that needs one; for any other, its report."""
        if found.outcome or now is None:
            return report.without_pods(found)
        pods = self.source.pods_on(found.node)
        try:
            pod_samples = self._samples.of_pods(found.node, {pod.namespace for pod in pods})
        except NoSamplesError as error:
            return report.without_pods(Pressure(found.node, "NoNodeMetrics", str(error)))
        sampled_at = self.node_samples[found.node].time or 0
        past = self._pasts.of(found.node, remembered)
        view = candidates.NodeView(pods, pod_samples, sampled_at, self._budgets, past, now)
        policy = pressure.policy_of(self._request, self._slos.get(found.node))
        in_order = candidates.sort_out(self._request, policy, view)
        return Relief(found, in_order, self._request.strategy, allowances)

    @cached_property
    def _budgets(self) -> Budgets:
        return Budgets(self.source.objects(PDB, DisruptionBudget))


def _check(request: EvictRequest, *, is_snapshot: bool) -> None:
    if others := sorted(set(request.features) - {BEST_EFFORT, OPTED_IN}):
        message = (
            f"features: {others[0]} needs an agent on the node; use {BEST_EFFORT} or {OPTED_IN}"
        )
        raise JobError(message, "Unsupported")
    if is_snapshot and request.writes:
        raise invalid("mode: a snapshot takes only Plan")
    if not is_snapshot and (request.now is not None or request.budget_remaining is not None):
        raise invalid("`now` and `budgetRemaining` are for snapshots; leave them out")


def plan(
    request: EvictRequest,
    survey: Survey,
    remembered: Mapping[str, Sequence[Eviction]],
    now: float | None,
    fleet_budget: int | None,
) -> EvictResult:
    allowances = Allowances(request, fleet_budget)
    planned = (
        survey.relief(found, remembered.get(found.node, ()), now, allowances)
        for found in survey.hottest_first(remembered, now)
    )
    return report.result("Plan", (p.report() if isinstance(p, Relief) else p for p in planned))


def run(request: EvictRequest, context: Context) -> EvictResult:
    if request.writes and not context.cluster(str(request.cluster)).snapshot:
        message = f"mode: {request.mode} needs the workers' guards; send the job through a gateway"
        raise JobError(message, "Forbidden")
    survey = Survey(request, context)
    now = time.time() if survey.source.is_live else survey.snapshot_time
    return plan(request, survey, {}, now, request.budget_remaining)


def _permissions(cluster: Cluster | None) -> list[Permission]:
    allowed = set(cluster.allow if cluster else ())
    needed = []
    if allowed & {"evict", "dryRun"}:
        needed.append(Permission("create", "", "pods/eviction"))
    if "evict" in allowed:
        needed.append(Permission("create", "events.k8s.io", "events"))
    return needed


_READS = (NODE, POD, PDB, samples.NODE_METRICS, samples.POD_METRICS, NODE_SLO, samples.KOORDINATOR)
KIND = Kind("evict", EvictRequest, EvictResult, run, reads=_READS, permissions=_permissions)
