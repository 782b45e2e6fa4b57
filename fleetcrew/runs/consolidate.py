import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.consolidate.keeping import Keeping
from fleetcrew.jobs.consolidate.request import ConsolidateRequest
from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.model import owners
from fleetcrew.model.owners import Owners
from fleetcrew.runs import evict, prices, provision
from fleetcrew.runs.context import Context
from fleetcrew.runs.growable import Growable
from fleetcrew.runs.kinds import Kind, Permission
from fleetcrew.scheduling.disruption import PDB, Budgets, DisruptionBudget
from fleetcrew.settings import Cluster

if TYPE_CHECKING:
    from fleetcrew.jobs.consolidate.decision import Facts, Planned


def run(request: ConsolidateRequest, context: Context) -> ConsolidateResult:
    if request.writes:
        if context.cluster(str(request.cluster)).snapshot:
            raise invalid("mode: a snapshot takes only Plan")
        raise JobError("mode: only workers drain; send this through a gateway", "Forbidden")
    return plan(read(request, context), context).result


def read(request: ConsolidateRequest, context: Context) -> "Facts":
    from fleetcrew.jobs.consolidate.decision import Facts  # loads numpy and HiGHS

    cluster = Growable.read(
        request, context, request.instance_types, request.capacity_types, is_launch=request.writes
    )
    source = cluster.source
    keeping = Keeping(
        request=request,
        view=cluster.view,
        pools={pool.name: pool for pool in cluster.offers.pools},
        budgets=Budgets(source.objects(PDB, DisruptionBudget)),
        owners=Owners.read(source) if request.writes else Owners(),
        now=time.time() if source.is_live else None,
    )
    book = prices.book(request, context, cluster.catalog, cluster.view.nodes)
    return Facts(keeping=keeping, offers=cluster.offers, book=book, options=cluster.options)


def plan(
    facts: "Facts", context: Context, nodes_a_step: float = math.inf, pods_a_step: float = math.inf
) -> "Planned":
    from fleetcrew.jobs.consolidate import decision
    from fleetcrew.planning.repacking.search import Limits

    most = facts.keeping.request.max_evictions
    return decision.decide(
        facts,
        Limits(math.inf if most is None else most, nodes_a_step, pods_a_step),
        list(_warnings(facts, context)),
        lambda steps: context.progress(f"Found {steps:,} steps"),
    )


def _warnings(facts: "Facts", context: Context) -> Iterator[str]:
    view, name = facts.keeping.view, facts.keeping.request.cluster
    if not (name and "drain" in context.cluster(name).allow):
        for pool in facts.offers.pools:
            policy = pool.spec.disruption.consolidation_policy
            if policy == "WhenEmptyOrUnderutilized" or (pool.is_opted_in and not policy):
                yield (
                    f"The NodePool {pool.name} has the policy WhenEmptyOrUnderutilized, but the "
                    "cluster does not allow drain, so fleetcrew removes no node that has pods."
                )
    yield from (*view.warnings, *view.of_pending_pods, *facts.offers.warnings, *facts.book.warnings)


def _permissions(cluster: Cluster | None) -> list[Permission]:
    return evict.TO_EVICT if cluster and "drain" in cluster.allow else []


_READS = (*provision.KIND.reads, PDB, *owners.OPTIONAL_READS)
KIND = Kind(
    "consolidate",
    ConsolidateRequest,
    ConsolidateResult,
    run,
    reads=_READS,
    permissions=_permissions,
)
