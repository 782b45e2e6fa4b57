from fleetcrew.jobs.fit.request import FitRequest
from fleetcrew.jobs.fit.result import FitResult
from fleetcrew.kube.fields import Fields
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import starting
from fleetcrew.runs import manifests, provision
from fleetcrew.runs.context import Context
from fleetcrew.runs.kinds import Kind
from fleetcrew.runs.offers import catalog_of, offers_of


def run(request: FitRequest, context: Context) -> FitResult:
    from fleetcrew.jobs.fit import decision  # loads numpy and HiGHS, which the gateway never needs

    defaults, source = provision.defaults_for(request, context), context.open(request)
    reader = manifests.Reader(request, request.customizations, source, context)
    workload = reader.workload(Fields(request.workload, "workload"))
    types = request.instance_types
    if types is None:
        types = catalog_of(defaults, context) or []
    offers = offers_of([source], [t.offered_as(request.capacity_types) for t in types])
    view, warnings = reader.beside_one(request.manifests, ClusterView.read(source))
    view = starting.as_started(view, offers, provision.now_in(defaults, source))
    options = defaults.options(avoids_failing_nodes=False)
    return decision.decide(request, workload, view, offers, options, warnings)


KIND = Kind("fit", FitRequest, FitResult, run, reads=provision.KIND.reads)
