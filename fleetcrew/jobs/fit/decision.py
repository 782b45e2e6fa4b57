"""A plan for one workload's replicas, counted in replicas."""

from collections.abc import Iterator, Sequence

from fleetcrew.errors import within
from fleetcrew.jobs.fit import unplaced
from fleetcrew.jobs.fit.request import FitRequest
from fleetcrew.jobs.fit.result import FitResult
from fleetcrew.jobs.provision import bill, growth, report
from fleetcrew.model import components
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.planning import growing, planner
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import Plan
from fleetcrew.scheduling import daemon_fit, preemption
from fleetcrew.scheduling.admission.workloads import Admission
from fleetcrew.scheduling.options import Options


def decide(
    request: FitRequest,
    parts: Sequence[Workload],
    view: ClusterView,
    offers: Offers,
    options: Options,
    warnings: Sequence[str],
    with_groups: growing.WithGroups | None = None,
) -> FitResult:
    """The replicas come on top of all that is bound. Other pending pods are left out."""
    said = [*warnings, *view.warnings, *view.of_pending_pods]
    view, workload = view.without_plans(), components.main(parts)
    if workload.is_daemon_set:
        ignored = "A DaemonSet has one pod on each node that it selects, whatever `replicas` says."
        said += [] if request.replicas is None else [ignored]
        return _of_daemon_set(daemon_fit.of(workload, view, options), said)
    with within("workload"):
        asked = request.replicas
        counts = [asked if e is workload and asked is not None else e.count() for e in parts]
    admission = Admission(view)
    for each, count in zip(parts, counts, strict=True):
        admission.create(each, count)
    plan = planner.plan(created := admission.view(), offers, options)
    waiting = sum(len(each.pods) for each in plan.waiting)
    left_out = [unplaced.explained(each, offers, request.capacity_types) for each in plan.left_out]
    grown = growing.after(plan, created, with_groups, options)
    if_grown = growth.if_grown(grown)
    said += [each for each in grown.warnings if each not in said]
    return FitResult(
        replicas=sum(counts),
        on_existing_nodes=len(plan.pending) - waiting,
        on_new_nodes=waiting - sum(len(each.pods) for each in left_out),
        by_preemption=len(preemption.pods_that_gain(created, options)) if waiting else 0,
        total_price=bill.total(node.candidate.price for node in plan.new_nodes),
        new_nodes=growth.counted(plan.new_nodes),
        price_source=growth.price_source(plan.new_nodes, if_grown),
        if_grown=if_grown,
        unplaced=unplaced.by_reason(
            [*unplaced.of_refused(admission.refused), *map(unplaced.of_left_out, left_out)]
        ),
        why_pending=report.why_pending(plan),
        skipped_node_pools=report.skipped_pools(offers),
        warnings=[*admission.warnings, *said, *plan.warnings, *_of_placement(plan, view)],
    )


def _of_daemon_set(fit: daemon_fit.DaemonFit, warnings: Sequence[str]) -> FitResult:
    return FitResult(
        replicas=fit.selected,
        on_existing_nodes=fit.running,
        by_preemption=fit.by_preemption,
        unplaced=unplaced.by_reason(unplaced.of_daemons(fit)),
        warnings=[*fit.warnings, *warnings],
    )


def _of_placement(plan: Plan, view: ClusterView) -> Iterator[str]:
    if count := len(plan.ignored_preferences):
        yield f"The preferences of {count:,} replicas are not met."
    if count := sum(len(plan.on_todays_nodes.get(name, ())) for name in view.starting_nodes):
        yield f"Of those on existing nodes, {count:,} are on NodeClaims or starting nodes."
