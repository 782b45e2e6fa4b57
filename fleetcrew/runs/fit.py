from msgspec.structs import replace

from fleetcrew.jobs.fit.request import FitRequest
from fleetcrew.jobs.fit.result import FitResult
from fleetcrew.kube.fields import Fields
from fleetcrew.model.owners import WorkloadName
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import groups, starting
from fleetcrew.planning.offers import Offers
from fleetcrew.runs import manifests, provision
from fleetcrew.runs.context import Context
from fleetcrew.runs.groups import with_groups
from fleetcrew.runs.kinds import Kind
from fleetcrew.runs.offers import catalog_or_default, offers_of, with_listed_types


def run(request: FitRequest, context: Context) -> FitResult:
    from fleetcrew.jobs.fit import decision  # loads numpy and HiGHS, which the gateway never needs

    defaults, source = provision.defaults_for(request, context), context.open(request)
    reader = manifests.Reader(request, request.customizations, source, context)
    parts = reader.components(Fields(request.workload, "workload"))
    types = catalog_or_default(request.instance_types, defaults, context)
    view, warnings = reader.beside_one(request.manifests, ClusterView.read(source))
    offers = offers_of([source], types, view.nodes, capacity_types=request.capacity_types)
    offers = with_listed_types(offers, request, context)
    warnings = [*warnings, *offers.warnings]
    started = starting.as_started(view, offers, provision.now_in(defaults, source))
    options = defaults.options(avoids_failing_nodes=False)

    def grown() -> Offers:
        every = with_groups(request, context, view, offers, types)
        were_named = "capacity_types" in request.model_fields_set
        return groups.of_capacity_types(every, request.capacity_types, only=were_named)

    result = decision.decide(request, parts, started, offers, options, warnings, grown)
    named = WorkloadName(parts[0].namespace, parts[0].kind, parts[0].name)
    return replace(result, workload=str(named), currency=context.settings.currency)


KIND = Kind("fit", FitRequest, FitResult, run, reads=provision.KIND.reads)
