import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from fleetcrew.errors import JobError
from fleetcrew.jobs.drill import controllers, losses
from fleetcrew.jobs.drill.request import DrillRequest
from fleetcrew.jobs.drill.result import DrillResult
from fleetcrew.kube import readable
from fleetcrew.model import installed
from fleetcrew.model import owners as ownership
from fleetcrew.model.node import Node
from fleetcrew.model.owners import Owners
from fleetcrew.model.pod import Pod
from fleetcrew.model.source import Source
from fleetcrew.runs import across, prices, provision
from fleetcrew.runs.context import Context
from fleetcrew.runs.growable import Growable
from fleetcrew.runs.kinds import Kind
from fleetcrew.scheduling.disruption import PDB, DisruptionBudget

if TYPE_CHECKING:
    from fleetcrew.jobs.drill.moving import Target


def run(request: DrillRequest, context: Context) -> DrillResult:
    result = (_of_cluster if request.loses_cluster else _of_nodes)(request, context)
    return replace(result, currency=context.settings.currency)


def _of_nodes(request: DrillRequest, context: Context) -> DrillResult:
    from fleetcrew.jobs.drill import decision  # loads numpy and HiGHS

    cluster = Growable.read(request, context, request.instance_types)
    source, view = cluster.source, cluster.view
    lost = losses.of(request, view.nodes, prices.group_label(request, context))
    facts = decision.Facts(
        view=view.without_plans(),
        owners=Owners.read(source),
        budgets=source.objects(PDB, DisruptionBudget) if request.how == "Drain" else (),
        ordered=controllers.ordered_sets(source) if request.how != "Failure" else (),
        offers=cluster.offers,
        options=cluster.options,
    )
    warnings = [*losses.warnings(request, view.nodes), *view.warnings, *view.of_pending_pods]

    def progress(played: int) -> None:
        context.progress(f"Played {played:,} of {len(lost):,} scenarios")

    return decision.decide(facts, lost, request.how, warnings, progress)


def _of_cluster(request: DrillRequest, context: Context) -> DrillResult:
    from fleetcrew.jobs.drill import moving

    def read(name: str) -> "Target":
        there = request.model_copy(update={"cluster": name})
        other = Growable.read(there, context, request.instance_types)
        return moving.Target(name, other.view.without_plans(), other.offers, other.options)

    others = across.read(request, context, read)
    nodes, pods, owners, of_age = _last_seen(context.open(request))
    relocation = moving.Relocation(pods, owners)
    scenario = relocation.into(others.found, f"cluster {request.cluster}", len(nodes))
    of_targets = (
        f"{each.name}: {warning}"
        for each in others.found
        for warning in (*each.view.warnings, *each.view.of_pending_pods)
    )
    warnings = [*of_age, *others.warnings, *relocation.warnings, *of_targets]
    return DrillResult.of([scenario], request.how, warnings)


def _last_seen(source: Source) -> tuple[Sequence[Node], Sequence[Pod], Owners, list[str]]:
    try:
        return *source.nodes_and_pods(), Owners.read(source), []
    except JobError as error:
        if error.code != "ClusterUnavailable" or not (last := source.last_nodes_and_pods()):
            raise
    age = readable.span(time.time() - (source.observed_at or 0))
    return (
        *last,
        Owners(),
        [f"The cluster does not answer. Its mirror is used, which is {age} old."],
    )


_READS = (*provision.KIND.reads, *ownership.OPTIONAL_READS, installed.STATEFUL_SET, PDB)
KIND = Kind("drill", DrillRequest, DrillResult, run, reads=_READS)
