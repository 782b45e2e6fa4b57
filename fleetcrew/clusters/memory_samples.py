"""Where a job gets its memory samples. Sources never mix on one node."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Protocol, TypeVar

from fleetcrew.clusters.failures import NoSamplesError, RefusedError
from fleetcrew.errors import JobError
from fleetcrew.jobs.evict import samples
from fleetcrew.jobs.evict.addressing import NodeDirectory
from fleetcrew.jobs.evict.objects import PodKey
from fleetcrew.jobs.evict.samples import KOORDINATOR, NODE_METRICS, POD_METRICS, PodSamples, Sample
from fleetcrew.kube.listing import Listing
from fleetcrew.model.source import Source
from fleetcrew.settings import Settings
from fleetcrew.settings.schema import Metrics

if TYPE_CHECKING:
    from fleetcrew.clusters.live import LiveCluster

T = TypeVar("T")
R = TypeVar("R")

_NODES = Listing(NODE_METRICS, samples.NodeMetrics)
_KOORDINATOR = Listing(KOORDINATOR, samples.KoordinatorMetric)


class SampleSource(Protocol):
    """Both may raise NoSamplesError."""

    def of_nodes(self) -> dict[str, Sample]: ...

    def of_pods(self, node: str, namespaces: set[str]) -> PodSamples: ...


class FromKoordinator:
    def __init__(self, source: Source) -> None:
        self._by_node = source.reduce(_KOORDINATOR, samples.of_koordinator)

    def of_nodes(self) -> dict[str, Sample]:
        return {node: sample for node, (sample, _) in self._by_node.items()}

    def of_pods(self, node: str, namespaces: set[str]) -> PodSamples:
        return self._by_node[node][1]


class FromSnapshot:
    """A node's NodeMetrics if it has one, and otherwise Koordinator's."""

    def __init__(self, source: Source) -> None:
        self._nodes = source.reduce(_NODES, samples.of_nodes)
        self._pods = source.reduce(Listing(POD_METRICS, samples.PodMetrics), samples.of_pods)
        self._koordinator = FromKoordinator(source)

    def latest_time(self) -> float | None:
        every = (self._nodes, self._pods, self._koordinator.of_nodes())
        return max(
            (s.time for part in every for s in part.values() if s.time is not None), default=None
        )

    def of_nodes(self) -> dict[str, Sample]:
        return self._koordinator.of_nodes() | self._nodes

    def of_pods(self, node: str, namespaces: set[str]) -> PodSamples:
        return self._pods if node in self._nodes else self._koordinator.of_pods(node, namespaces)


class _FromMetricsApi:
    def __init__(self, cluster: "LiveCluster") -> None:
        self._cluster = cluster
        self._pods: dict[PodKey, Sample] = {}
        self._namespaces_read: set[str] = set()

    def of_nodes(self) -> dict[str, Sample]:
        return self._reduce(_NODES, samples.of_nodes)

    def of_pods(self, node: str, namespaces: set[str]) -> PodSamples:
        for namespace in sorted(namespaces - self._namespaces_read):
            listing = Listing(POD_METRICS, samples.PodMetrics, namespace)
            self._pods |= self._reduce(listing, samples.of_pods)
            self._namespaces_read.add(namespace)
        return self._pods

    def _reduce(self, listing: Listing[T], reducer: Callable[[Iterable[T]], R]) -> R:
        try:
            return self._cluster.reduce(listing, reducer)
        except JobError as error:
            if isinstance(cause := error.__cause__, RefusedError) and cause.status in (404, 503):
                raise NoSamplesError(str(cause)) from error
            raise


class _FromPrometheus:
    def __init__(self, metrics: Metrics, settings: Settings, directory: NodeDirectory) -> None:
        from fleetcrew.clusters.prometheus import Prometheus

        self._prometheus = Prometheus(metrics, settings.request_timeout_seconds)
        self._directory = directory

    def of_nodes(self) -> dict[str, Sample]:
        return self._prometheus.node_samples(self._directory)

    def of_pods(self, node: str, namespaces: set[str]) -> PodSamples:
        return self._pods

    @cached_property
    def _pods(self) -> PodSamples:
        return self._prometheus.pod_samples()


def of_live_cluster(
    cluster: "LiveCluster", metrics: Metrics, settings: Settings, directory: NodeDirectory
) -> SampleSource:
    if metrics.source == "prometheus":
        return _FromPrometheus(metrics, settings, directory)
    if cluster.is_down(NODE_METRICS) or cluster.serves(NODE_METRICS):
        return _FromMetricsApi(cluster)
    if cluster.serves(KOORDINATOR):
        return FromKoordinator(cluster)
    raise JobError(
        f"cluster {cluster.name!r} serves neither metrics.k8s.io nor Koordinator's NodeMetric; "
        "install metrics-server, or set the cluster's `metrics` to Prometheus",
        "Unsupported",
    )
