from fleetcrew.jobs.estimate import by_requirements
from fleetcrew.jobs.estimate.request import EstimateRequest
from fleetcrew.jobs.estimate.result import EstimateResult
from fleetcrew.jobs.status.summary import ResourceSummary
from fleetcrew.kube.fields import Fields
from fleetcrew.model import view as views
from fleetcrew.model.node_room import NodeRoom
from fleetcrew.model.policies import RESOURCE_QUOTA, ResourceQuota
from fleetcrew.model.source import Source
from fleetcrew.model.view import ClusterView
from fleetcrew.runs import status
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind


def run(request: EstimateRequest, context: Context) -> EstimateResult:
    source, wanted = context.open(request), request.replica_requirements
    if request.workload is not None:
        return _of_workload(request, Fields(request.workload, "workload"), source, context)
    nodes, requested = source.nodes_and_requested()
    summary = ResourceSummary(
        status.grades_in_force(request, source), map(NodeRoom.of, nodes), requested
    )
    quotas = (
        source.objects(RESOURCE_QUOTA, ResourceQuota, wanted.namespace) if wanted.namespace else []
    )
    return by_requirements.estimate(wanted, summary, nodes, quotas)


def _of_workload(
    request: EstimateRequest, manifest: Fields, source: Source, context: Context
) -> EstimateResult:
    # These load numpy and Lua, which a question by requirements never needs.
    from fleetcrew.jobs.estimate import by_workload
    from fleetcrew.model import components
    from fleetcrew.runs import manifests, provision

    reader = manifests.Reader(request, request.customizations, source, context)
    parts, grades = reader.components(manifest), status.grades_in_force(request, source)
    workload = components.main(parts)
    view, warnings = reader.beside_one(request.manifests, ClusterView.read(source))
    if others := [each.component for each in parts if each is not workload]:
        counted = f"The count is of the {workload.component} pods of {workload.title}"
        warnings.append(f"{counted}, and leaves no room for: {', '.join(others)}.")
    summary = ResourceSummary(grades, map(NodeRoom.of, view.nodes), view.requested_by_node())
    options = provision.defaults_for(request, context).options(avoids_failing_nodes=False)
    return by_workload.estimate(workload, view, summary, options, warnings)


KIND = Kind("estimate", EstimateRequest, EstimateResult, run, reads=views.READS)
