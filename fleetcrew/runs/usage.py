from collections.abc import Sequence

from fleetcrew.clusters import usage_samples
from fleetcrew.jobs.usage import decision, holders
from fleetcrew.jobs.usage.measured import Measured
from fleetcrew.jobs.usage.request import UsageRequest
from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.kube.pods import POD
from fleetcrew.model import owners
from fleetcrew.model.node import NODE, Node
from fleetcrew.model.owners import Owners
from fleetcrew.model.source import Source
from fleetcrew.runs import offers, prices, provision
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind


def run(request: UsageRequest, context: Context) -> UsageResult:
    source = context.open(request)
    known = Owners.read(source, request.namespace) if request.by == "workload" else Owners()
    nodes, pods = source.nodes_and_outlines(lambda each: holders.of(each, request.by, known))
    catalog = request.instance_types
    if catalog is None:
        catalog = offers.catalog_of(provision.defaults_for(request, context), context) or []
    book = prices.book(request, context, catalog, nodes)
    # Metrics come last, since a silent source may use up the time for reading.
    metrics = _measured(request, context, source, nodes)
    return decision.decide(
        request, nodes, pods, metrics, book, prices.group_label(request, context)
    )


def _measured(
    request: UsageRequest, context: Context, source: Source, nodes: Sequence[Node]
) -> Measured:
    if not source.is_live:
        return usage_samples.of_snapshot(request, source)
    cluster = context.cluster(str(request.cluster))
    return usage_samples.of_live_cluster(
        request, context.live(cluster), nodes, cluster.metrics, context.settings
    )


_READS = (NODE, POD, *usage_samples.READS, *owners.OPTIONAL_READS)
KIND = Kind("usage", UsageRequest, UsageResult, run, reads=_READS)
