import dataclasses
from typing import Any

from fleetcrew.errors import within
from fleetcrew.jobs.estimate.quotas import RESOURCE_QUOTA, ResourceQuota
from fleetcrew.jobs.fit import replica as replicas
from fleetcrew.jobs.fit import report
from fleetcrew.jobs.fit.replica import Replica
from fleetcrew.jobs.fit.request import FitRequest
from fleetcrew.jobs.request import Result
from fleetcrew.kube.fields import Fields
from fleetcrew.kube.listing import Listing
from fleetcrew.runs import interpret, provision
from fleetcrew.runs.context import Context, R
from fleetcrew.runs.kinds import Kind


def run(request: FitRequest, context: Context) -> Result:
    survey = _survey(request, context)
    replica = _replica(request, survey, context)
    with within("workload"):
        wanted = replica.count(request.replicas)
    quotas = survey.source.reduce(
        Listing(RESOURCE_QUOTA, ResourceQuota, replica.pod.namespace), list
    )
    quota = report.tightest_quota(replica, quotas)
    allowed = min(wanted, quota.replicas) if quota else wanted

    found = survey.inventory()
    inventory = dataclasses.replace(
        found,
        types=[each.offered_as(request.capacity_types) for each in found.types],
        pods=[pod for pod in found.pods if pod.node] + replica.copies(allowed),
        is_live=False,  # no scheduler has tried the replicas
    )
    circumstances = report.Circumstances(
        replicas=wanted,
        quota=quota,
        pools=len(found.pools),
        has_catalog=bool(found.types),
        capacity_types=list(request.capacity_types),
        other_pending_pods=sum(not (pod.node or pod.is_terminal) for pod in found.pods),
        namespace_quotas=quotas,
        node_names={node.name for node in found.nodes},
    )
    return report.result(survey.solve(inventory), replica, circumstances)


def _survey(request: FitRequest, context: Context) -> provision.Survey:
    fields: dict[str, Any] = {"mode": "Plan", "instanceTypes": None if request.cluster else []}
    own = _composed(provision.KIND, fields, request, context)
    if request.instance_types is not None:
        own = own.model_copy(update={"instance_types": request.instance_types})
    return provision.Survey(own, context, needs_catalog=False)


def _replica(request: FitRequest, survey: provision.Survey, context: Context) -> Replica:
    fields = {"operation": "InterpretReplica", "object": request.workload}
    own = _composed(interpret.KIND, fields, request, context)
    if request.customizations is not None:
        own = own.model_copy(update={"customizations": request.customizations})
    interpreted = interpret.answer(own, survey.source, context, object_key="workload")
    with within("workload"):
        return replicas.of(Fields(request.workload), interpreted)


def _composed(kind: Kind[R], fields: dict[str, Any], request: FitRequest, context: Context) -> R:
    """A request of another kind about the same cluster, with the cluster's defaults for it."""
    return context.parse(kind, fields | {"cluster": request.cluster, "objects": request.objects})


KIND = Kind("fit", FitRequest, run, reads=(*provision.KIND.reads, RESOURCE_QUOTA))
