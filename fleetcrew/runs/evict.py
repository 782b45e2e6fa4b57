import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from fleetcrew.clusters import memory_samples
from fleetcrew.clusters.failures import NoSamplesError
from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.evict import candidates, classes, events, objects, pressure, report, samples
from fleetcrew.jobs.evict.addressing import NodeDirectory
from fleetcrew.jobs.evict.allowances import Allowances
from fleetcrew.jobs.evict.objects import NODE_SLO
from fleetcrew.jobs.evict.past import Eviction, Lineage, Pasts, latest
from fleetcrew.jobs.evict.pressure import NodePolicy, Pressure
from fleetcrew.jobs.evict.relief import Relief
from fleetcrew.jobs.evict.replacements import Replacements
from fleetcrew.jobs.evict.request import BEST_EFFORT, OPTED_IN, EvictRequest
from fleetcrew.jobs.evict.result import EvictResult, NodeReport
from fleetcrew.jobs.evict.samples import Sample
from fleetcrew.kube import times
from fleetcrew.kube.pods import POD
from fleetcrew.model.node import NODE
from fleetcrew.model.pod import Pod
from fleetcrew.model.source import ListForbiddenError
from fleetcrew.model.view import ClusterView
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.scheduling.disruption import PDB, Budgets, DisruptionBudget
from fleetcrew.settings import Cluster

if TYPE_CHECKING:
    from fleetcrew.jobs.evict.landing import Landing

_NO_EVENTS = (
    "The role may not list events, so evictions that Redis has lost cannot be counted. "
    "Apply the role that `fleetcrew rbac` prints."
)


class Survey:
    """Nodes and their samples, read at once. Pods are read only for a node that needs relief."""

    def __init__(self, request: EvictRequest, context: Context) -> None:
        self._request, self._context = request, context
        self.warnings: list[str] = []
        self._hot: set[str] = set()
        self._replacements = Replacements()
        self._landing: Landing | None = None
        self._last_pods: Sequence[Pod] = ()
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

    def recall(self, history: Iterable[Eviction], now: float | None) -> list[Eviction]:
        """Learn of earlier evictions before any node is relieved. Gives those that Events record.

        Nothing shows that Redis has lost data, so the Events are read whenever a node is hot.
        """
        self._hot = self._hot_nodes(now)
        if self._hot and self._request.writes and self.source.observed_at:
            self.source.stop_lagging()  # a view that lags can only show that there is nothing to do
            chosen = NodeDirectory(self.source.nodes()).chosen(self._request.node)
            self._nodes = {node.name: node for node in chosen}
            self._hot = self._hot_nodes(now)
        if now is None or not self._hot:
            return []
        from_events = self._read_events(now)
        self._pasts.add_from_events(from_events)
        self._replacements = Replacements(latest([*from_events, *history]), now)
        return from_events

    def _hot_nodes(self, now: float | None) -> set[str]:
        return {node for node in self._nodes if not self.assess(node, (), now).outcome}

    def _read_events(self, now: float) -> list[Eviction]:
        name = str(self._request.cluster)
        if not self.source.is_live or "evict" not in self._context.cluster(name).allow:
            return []
        try:
            return self.source.reduce(events.OURS, lambda found: events.evictions_in(found, now))
        except ListForbiddenError:
            self.warnings.append(_NO_EVENTS)
        except JobError as error:  # Events often have an etcd of their own, which fails alone
            self.warnings.append(f"Evictions that Redis has lost cannot be counted: {error}")
        return []

    def allowances(self, fleet_budget: int | None, now: float | None) -> Allowances:
        def landing() -> "Landing":
            self._landing = self._landing or self._read_landing(now)
            return self._landing

        return Allowances(self._request, fleet_budget, landing)

    def _read_landing(self, now: float | None) -> "Landing":
        from fleetcrew.jobs.evict.landing import Landing  # loads numpy
        from fleetcrew.runs import provision

        if self._request.writes:
            self.source.stop_lagging()
        request, view = self._request, ClusterView.read(self.source)
        self.warnings += view.warnings
        headroom = {
            node.name: pressure.headroom_bytes(
                request, node, self._policy(node.name), self.node_samples.get(node.name), now
            )
            for node in view.nodes
        }

        def may_go(pod: Pod) -> bool:
            if pod.node not in self._hot:
                return False
            return not isinstance(classes.rank_of(pod, request, self._policy(pod.node)), str)

        options = provision.defaults_for(request, self._context).options()
        return Landing(view, options, headroom, may_go)

    def lineage_of(self, victim: Pod, since: float) -> Lineage:
        """For a victim of the latest `relief`."""
        return self._replacements.lineage_of(victim, self._last_pods, since)

    def _policy(self, node: str) -> NodePolicy:
        return pressure.policy_of(self._request, self._slos.get(node))

    def assess(self, node: str, remembered: Iterable[Eviction], now: float | None) -> Pressure:
        policy = self._policy(node)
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
        self._last_pods = pods = self.source.pods_on(found.node)
        try:
            pod_samples = self._samples.of_pods(found.node, {pod.namespace for pod in pods})
        except NoSamplesError as error:
            return report.without_pods(Pressure(found.node, "NoNodeMetrics", str(error)))
        view = candidates.NodeView(
            pods=pods,
            pod_samples=pod_samples,
            sample=self.node_samples[found.node],
            budgets=self._budgets,
            past=self._pasts.of(found.node, remembered),
            now=now,
            replacements=self._replacements,
            is_live=self.source.is_live,
        )
        in_order = candidates.sort_out(self._request, self._policy(found.node), view)
        if gone := in_order.unmeasured:
            why = f"its sample may include {gone.namespace}/{gone.name}, evicted at an unknown size"
            return report.without_pods(found.ended("MetricsPredateEviction", why))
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
    survey: Survey,
    remembered: Mapping[str, Sequence[Eviction]],
    now: float | None,
    fleet_budget: int | None,
) -> EvictResult:
    allowances = survey.allowances(fleet_budget, now)
    planned = (
        survey.relief(found, remembered.get(found.node, ()), now, allowances)
        for found in survey.hottest_first(remembered, now)
    )
    reports = [each.report() if isinstance(each, Relief) else each for each in planned]
    return report.result("Plan", reports, survey.warnings)


def run(request: EvictRequest, context: Context) -> EvictResult:
    if request.writes and not context.cluster(str(request.cluster)).snapshot:
        message = f"mode: {request.mode} needs the workers' guards; send the job through a gateway"
        raise JobError(message, "Forbidden")
    survey = Survey(request, context)
    now = time.time() if survey.source.is_live else survey.snapshot_time
    survey.recall((), now)
    return plan(survey, {}, now, request.budget_remaining)


TO_EVICT = [
    Permission("create", "", "pods/eviction"),
    *(Permission(verb, "events.k8s.io", "events") for verb in ("create", "list")),
]


def _permissions(cluster: Cluster | None) -> list[Permission]:
    allowed = cluster.allow if cluster else ()
    return TO_EVICT if "evict" in allowed else TO_EVICT[:1] if "dryRun" in allowed else []


_READS = (NODE, POD, PDB, samples.NODE_METRICS, samples.POD_METRICS, NODE_SLO, samples.KOORDINATOR)
KIND = Kind("evict", EvictRequest, EvictResult, run, reads=_READS, permissions=_permissions)
