from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from fleetcrew.jobs.check import autoscalers, changes, release
from fleetcrew.jobs.check.changes import Change
from fleetcrew.jobs.check.request import CheckRequest
from fleetcrew.jobs.check.result import CheckResult, NotUnderstood
from fleetcrew.model import installed
from fleetcrew.model.installed import Installed
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import groups, starting
from fleetcrew.runs import manifests, provision
from fleetcrew.runs.context import Context
from fleetcrew.runs.groups import with_groups
from fleetcrew.runs.kinds import Kind
from fleetcrew.runs.offers import catalog_or_default, offers_of, with_listed_types


def run(request: CheckRequest, context: Context) -> CheckResult:
    from fleetcrew.jobs.check import decision  # loads numpy and HiGHS

    defaults, source = provision.defaults_for(request, context), context.open(request)
    objects = release.applied(request.manifests, request.namespace)
    reader = manifests.Reader(request, request.customizations, source, context)
    read = reader.release([each.raw for each in objects])
    view = read.applied_to(ClusterView.read(source))
    present = Installed.read(source, map(changes.name_of, read.workloads))
    bounds = autoscalers.by_target([*present.objects.values(), *objects])
    changed = changes.of(read.workloads, view, present, bounds)

    types = catalog_or_default(request.instance_types, defaults, context)
    offers = offers_of(
        [source, read.objects], types, view.nodes, capacity_types=request.capacity_types
    )
    offers = with_groups(request, context, view, with_listed_types(offers, request, context), types)
    were_named = "capacity_types" in request.model_fields_set
    offers = groups.of_capacity_types(offers, request.capacity_types, only=were_named)

    unknown = [NotUnderstood(str(installed.name_of(each)), cause) for each, cause in read.unread]
    said = [*_warnings(view, changed, present), *offers.warnings]
    if not (read.workloads or unknown):
        said.append("The release holds no workload.")
    view = starting.as_started(view, offers, provision.now_in(defaults, source)).without_plans()
    result = decision.decide(changed, unknown, view, offers, defaults.options(), said)
    return replace(result, currency=context.settings.currency)


def _warnings(view: ClusterView, changed: Sequence[Change], present: Installed) -> Iterator[str]:
    yield from ClusterView(forbidden=[*view.forbidden, *present.forbidden]).warnings
    own = {pod for change in changed for pod in change.gone}
    yield from view.without_pods(own.__contains__).of_pending_pods


_READS = (*provision.KIND.reads, *installed.OPTIONAL_READS)
KIND = Kind("check", CheckRequest, CheckResult, run, reads=_READS)
