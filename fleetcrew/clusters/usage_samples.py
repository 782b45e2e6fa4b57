"""Measured CPU and memory, from a cluster's source of metrics. Its failure fails no job."""

import time
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TYPE_CHECKING

from fleetcrew.clusters.failures import ClusterError, NoSamplesError
from fleetcrew.errors import JobError
from fleetcrew.jobs.evict import objects, samples
from fleetcrew.jobs.evict.addressing import NodeDirectory
from fleetcrew.jobs.evict.samples import KOORDINATOR, NODE_METRICS, POD_METRICS
from fleetcrew.jobs.usage import measured
from fleetcrew.jobs.usage.measured import Key, Measured, Used
from fleetcrew.jobs.usage.request import UsageRequest
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.quantity import NANOS_PER_UNIT
from fleetcrew.model.node import Node
from fleetcrew.model.source import Source
from fleetcrew.settings import Settings
from fleetcrew.settings.schema import Metrics

if TYPE_CHECKING:
    from fleetcrew.clusters.live import LiveCluster

READS = (NODE_METRICS, POD_METRICS, KOORDINATOR)
_KOORDINATOR = Listing(KOORDINATOR, samples.KoordinatorMetric)
# Unlike the other sources, a NodeMetric keeps its last numbers after its agent has stopped.
_KOORDINATOR_FRESH_SECONDS = 600


def of_snapshot(request: UsageRequest, source: Source) -> Measured:
    try:
        fallback = source.reduce(_KOORDINATOR, measured.of_koordinator)
        return Measured(fallback | _of_metrics_api(request, source))
    except JobError as error:
        return _without(error)


def of_live_cluster(
    request: UsageRequest,
    cluster: "LiveCluster",
    nodes: Sequence[Node],
    metrics: Metrics,
    settings: Settings,
) -> Measured:
    try:
        if metrics.source == "prometheus":
            found = _of_prometheus(request, nodes, metrics, settings)
        else:
            found = Measured(_of_api_server(request, cluster))
    except (JobError, ClusterError) as error:
        return _without(error)
    return found if found.samples else _without("the source of metrics has no samples")


def _without(cause: object) -> Measured:
    return Measured(warnings=(f"`used` is not known: {cause}",))


def _of_api_server(request: UsageRequest, cluster: "LiveCluster") -> dict[Key, Used]:
    if cluster.is_down(NODE_METRICS) or cluster.serves(NODE_METRICS):
        return _of_metrics_api(request, cluster)
    if cluster.serves(KOORDINATOR):
        return cluster.reduce(_KOORDINATOR, _of_fresh)
    raise NoSamplesError(
        "the cluster does not serve metrics.k8s.io; "
        "install metrics-server, or set the cluster's `metrics` to Prometheus"
    )


def _of_metrics_api(request: UsageRequest, source: Source) -> dict[Key, Used]:
    if request.has_rows_of_whole_nodes:
        return source.reduce(Listing(NODE_METRICS, samples.NodeMetrics), measured.of_nodes)
    listing = Listing(POD_METRICS, samples.PodMetrics, request.namespace)
    return source.reduce(listing, measured.of_pods)


def _of_fresh(listed: Iterable[samples.KoordinatorMetric]) -> dict[Key, Used]:
    oldest = time.time() - _KOORDINATOR_FRESH_SECONDS
    return measured.of_koordinator(
        each for each in listed if (objects.optional_time(each.status.update_time) or 0) > oldest
    )


def _of_prometheus(
    request: UsageRequest, nodes: Sequence[Node], metrics: Metrics, settings: Settings
) -> Measured:
    from fleetcrew.clusters.prometheus import Prometheus

    prometheus = Prometheus(metrics, settings.request_timeout_seconds)
    if request.has_rows_of_whole_nodes:
        found: dict[str, dict[Key, float]] = prometheus.node_usage(NodeDirectory(nodes))
    else:
        found = prometheus.pod_usage()
    used: dict[Key, Used] = {}
    for resource, values in found.items():
        for key, value in values.items():
            used.setdefault(key, {})[resource] = round(Decimal(value) * NANOS_PER_UNIT)
    lacking = [resource for resource in ("cpu", "memory") if not found.get(resource)]
    return Measured(used, tuple(f"`used` has no {each} from Prometheus." for each in lacking))
