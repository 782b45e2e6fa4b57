from fleetcrew.jobs.estimate import replicas
from fleetcrew.jobs.estimate.quotas import RESOURCE_QUOTA, ResourceQuota
from fleetcrew.jobs.estimate.request import EstimateRequest
from fleetcrew.jobs.request import Result
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.nodes import NODE, PlacementNode
from fleetcrew.kube.pods import POD
from fleetcrew.runs import status
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind


def run(request: EstimateRequest, context: Context) -> Result:
    source, wanted = context.open(request), request.replica_requirements
    nodes = source.reduce(Listing(NODE, PlacementNode), list)
    summary = status.summarize(request, source, nodes)
    quotas = []
    if wanted.namespace:
        quotas = source.reduce(Listing(RESOURCE_QUOTA, ResourceQuota, wanted.namespace), list)
    return replicas.estimate(wanted, summary, nodes, quotas)


KIND = Kind("estimate", EstimateRequest, run, reads=(NODE, POD, RESOURCE_QUOTA))
