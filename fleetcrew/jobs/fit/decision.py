"""A plan for one workload's replicas, counted in replicas."""

from collections.abc import Iterable, Iterator, Sequence

from fleetcrew.errors import within
from fleetcrew.jobs.fit.request import FitRequest
from fleetcrew.jobs.fit.result import FitResult, Unplaced
from fleetcrew.jobs.provision import bill, growth, report
from fleetcrew.model.view import ClusterView
from fleetcrew.model.workload import Workload
from fleetcrew.planning import growing, planner, reasons
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import LeftOut, Plan
from fleetcrew.scheduling import daemon_fit, preemption
from fleetcrew.scheduling.admission.workloads import Admission, Refused
from fleetcrew.scheduling.obstacle import Obstacle
from fleetcrew.scheduling.options import Options


def decide(
    request: FitRequest,
    workload: Workload,
    view: ClusterView,
    offers: Offers,
    options: Options,
    warnings: Sequence[str],
    with_groups: growing.WithGroups | None = None,
) -> FitResult:
    """The replicas come on top of all that is bound. Other pending pods are left out."""
    said = [*warnings, *view.warnings, *_left_out(view)]
    view = view.without_plans()
    if workload.is_daemon_set:
        ignored = "A DaemonSet has one pod on each node that it selects, whatever `replicas` says."
        said += [] if request.replicas is None else [ignored]
        return _of_daemon_set(daemon_fit.of(workload, view, options), said)
    with within("workload"):
        count = workload.count() if request.replicas is None else request.replicas
    admission = Admission(view)
    admission.create(workload, count)
    plan = planner.plan(created := admission.view(), offers, options)
    waiting = sum(len(each.pods) for each in plan.waiting)
    left_out = [_explained(each, request, offers) for each in plan.left_out]
    grown = growing.after(plan, created, with_groups, options)
    if_grown = growth.if_grown(grown)
    said += [each for each in grown.warnings if each not in said]
    return FitResult(
        replicas=count,
        on_existing_nodes=len(plan.pending) - waiting,
        on_new_nodes=waiting - sum(len(each.pods) for each in left_out),
        by_preemption=preemption.more_that_run(created, options) if waiting else 0,
        total_price=bill.total(node.candidate.price for node in plan.new_nodes),
        new_nodes=growth.counted(plan.new_nodes),
        price_source=growth.price_source(plan.new_nodes, if_grown),
        if_grown=if_grown,
        unplaced=_by_reason([*_of_refused(admission.refused), *map(_of_left_out, left_out)]),
        why_pending=report.why_pending(plan),
        skipped_node_pools=report.skipped_pools(offers),
        warnings=[*admission.warnings, *said, *plan.warnings, *_of_placement(plan, view)],
    )


def _of_daemon_set(fit: daemon_fit.DaemonFit, warnings: Sequence[str]) -> FitResult:
    blocked = (
        Unplaced(obstacle.reason, len(nodes), daemon_fit.described(obstacle, nodes), nodes)
        for obstacle, nodes in fit.blocked.items()
    )
    return FitResult(
        replicas=fit.selected,
        on_existing_nodes=fit.running,
        by_preemption=fit.by_preemption,
        unplaced=_by_reason([*_of_refused(fit.refused), *blocked]),
        warnings=[*fit.warnings, *warnings],
    )


def _explained(left_out: LeftOut, request: FitRequest, offers: Offers) -> LeftOut:
    """Tell apart the causes of there being nothing to buy."""
    if (reason := left_out.obstacle.reason) != reasons.NO_NODE_POOL:
        return left_out
    if not offers.usable_pools:
        message = offers.unmet_requirement or "there is no NodePool to buy from"
    elif not offers.types:
        return left_out._replace(obstacle=reasons.NO_CATALOG)
    else:
        message = f"no NodePool allows any {' or '.join(request.capacity_types)} offering"
    return left_out._replace(obstacle=Obstacle(reason, message))


def _of_left_out(each: LeftOut) -> Unplaced:
    return Unplaced(each.obstacle.reason, len(each.pods), each.message)


def _of_refused(refused: Iterable[Refused]) -> Iterator[Unplaced]:
    return (_of_left_out(LeftOut(*each)) for each in refused)


def _by_reason(entries: Iterable[Unplaced]) -> list[Unplaced]:
    """Each reason keeps its first message."""
    merged: dict[str, Unplaced] = {}
    for each in entries:
        first = merged.get(each.reason, Unplaced(each.reason, 0, each.message))
        replicas, nodes = first.replicas + each.replicas, sorted(first.nodes + each.nodes)
        merged[each.reason] = Unplaced(each.reason, replicas, first.message, nodes)
    return [merged[reason] for reason in sorted(merged)]


def _left_out(view: ClusterView) -> Iterator[str]:
    if pending := sum(not (pod.node or pod.nominated_node) for pod in view.pods):
        yield (
            f"The cluster's own pending pods ({pending:,}) are left out: "
            "they may take this room first."
        )


def _of_placement(plan: Plan, view: ClusterView) -> Iterator[str]:
    if count := len(plan.ignored_preferences):
        yield f"The preferences of {count:,} replicas are not met."
    if count := sum(len(plan.on_todays_nodes.get(name, ())) for name in view.starting_nodes):
        yield f"Of those on existing nodes, {count:,} are on NodeClaims or starting nodes."
