"""A release's verdict: its pods as they end up, and the rollouts that lead there."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fleetcrew.jobs.check.best_order import BestOrder
from fleetcrew.jobs.check.changes import Change
from fleetcrew.jobs.check.counting import Created
from fleetcrew.jobs.check.result import CheckedWorkload, CheckResult, CheckVerdict, NotUnderstood
from fleetcrew.jobs.check.rollouts import Rollouts, Stall
from fleetcrew.jobs.check.worst_order import WorstOrder
from fleetcrew.jobs.fit import unplaced
from fleetcrew.jobs.fit.result import Unplaced
from fleetcrew.jobs.provision import bill, growth
from fleetcrew.kube import readable
from fleetcrew.model.view import ClusterView
from fleetcrew.planning import planner
from fleetcrew.planning.offers import Offers
from fleetcrew.planning.plan import NewNode, Plan
from fleetcrew.scheduling import preemption
from fleetcrew.scheduling.options import Options
from fleetcrew.scheduling.scheduler import Scheduler


def decide(
    changes: Sequence[Change],
    not_understood: Sequence[NotUnderstood],
    view: ClusterView,
    offers: Offers,
    options: Options,
    warnings: Sequence[str],
) -> CheckResult:
    """The view has the release's other objects, and none of its own pods awaits a node."""
    created = Created(changes, view, options)
    plan = planner.plan(created.view, offers, options)
    stalls, lasting, for_surges = _stalls(created, plan, offers, options)
    rows = _rows(changes, created, plan, stalls, offers, options)
    bought = [*plan.new_nodes, *for_surges]
    said = [
        *(_of_stall(change, stall, change in lasting) for change, stall in stalls.items()),
        *_of_tight_fit(created, plan, stalls, options),
        *_of_autoscalers(changes, view, options),
        *(warning for change in changes for warning in change.warnings),
        *created.admission.warnings,
        *(warning for fit in created.daemons.values() for warning in fit.warnings),
        *warnings,
        *plan.warnings,
        *(offers.group_warnings if plan.waiting or bought else ()),
    ]
    return CheckResult(
        verdict=_verdict(rows, bool(lasting), bool(not_understood), bool(bought)),
        workloads=rows,
        new_nodes=growth.counted(bought),
        total_price=bill.total(node.candidate.price for node in bought),
        price_source=growth.price_source(bought, None),
        not_understood=sorted(not_understood, key=lambda each: each.name),
        warnings=list(dict.fromkeys(said)),
    )


def _verdict(
    rows: Sequence[CheckedWorkload], stalls_for_good: bool, has_unknown: bool, buys: bool
) -> CheckVerdict:
    if stalls_for_good or any(row.unplaced for row in rows):
        return "DoesNotRun"
    return "Unknown" if has_unknown else "NeedsNodes" if buys else "Runs"


def _stalls(
    created: Created, plan: Plan, offers: Offers, options: Options
) -> tuple[dict[Change, Stall], set[Change], list[NewNode]]:
    """Those on today's nodes, those that no new node ends, and the nodes that end the others."""
    changes = {rollout: change for change, rollout in created.rollouts()}
    rollouts = Rollouts(list(changes), created.view, created.admission.quotas_left, options)
    today, of_daemons = rollouts.stalls(), dict(created.daemon_stalls())
    if today:
        proven = BestOrder(list(changes), created.emptiest(), options).stalled()
        today = {r: s if r in proven else s._replace(is_certain=False) for r, s in today.items()}
    certain = [rollout for rollout, stall in today.items() if stall.is_certain]
    bought, lasting = rollouts.ended_by(certain, plan.new_nodes, offers) if certain else ([], {})
    stalls = {changes[rollout]: stall for rollout, stall in (today | lasting).items()}
    for_good = {change for change, stall in of_daemons.items() if stall.is_certain}
    stalls |= of_daemons | dict(created.ordered_stalls())
    return stalls, for_good | set(map(changes.__getitem__, lasting)), bought


def _rows(
    changes: Sequence[Change],
    created: Created,
    plan: Plan,
    stalls: Mapping[Change, Stall],
    offers: Offers,
    options: Options,
) -> list[CheckedWorkload]:
    waiting = created.counted(pod for each in plan.waiting for pod in each.pods)
    preempting = created.counted(
        preemption.pods_that_gain(created.view, options) if waiting else ()
    )
    left_out = defaultdict[Change, list[Unplaced]](list)
    for each in plan.left_out:
        entry = unplaced.of_left_out(unplaced.explained(each, offers))
        for change, count in created.counted(each.pods).items():
            left_out[change].append(Unplaced(entry.reason, count, entry.message))

    def row(change: Change) -> CheckedWorkload:
        fit, stall = created.daemons.get(change), stalls.get(change)
        running = fit.running if fit else len(change.kept) + len(created.pods[change])
        return CheckedWorkload(
            name=str(change.name),
            replicas=fit.selected if fit else change.replicas,
            on_existing_nodes=running - waiting[change],
            on_new_nodes=waiting[change] - sum(each.replicas for each in left_out[change]),
            by_preemption=fit.by_preemption if fit else preempting[change],
            unplaced=[*created.refused[change], *left_out[change]],
            rollout_stalls=bool(stall and stall.is_certain),
        )

    components = defaultdict[str, list[CheckedWorkload]](list)
    for component in map(row, changes):
        components[component.name].append(component)
    return [_summed(name, parts) for name, parts in sorted(components.items())]


def _summed(name: str, parts: Sequence[CheckedWorkload]) -> CheckedWorkload:
    return CheckedWorkload(
        name=name,
        replicas=sum(part.replicas for part in parts),
        on_existing_nodes=sum(part.on_existing_nodes for part in parts),
        on_new_nodes=sum(part.on_new_nodes for part in parts),
        by_preemption=sum(part.by_preemption for part in parts),
        unplaced=unplaced.by_reason(each for part in parts for each in part.unplaced),
        rollout_stalls=any(part.rollout_stalls for part in parts),
    )


def _of_stall(change: Change, stall: Stall, is_lasting: bool) -> str:
    if not stall.is_certain:
        return f"The rollout of {change.name} may stall beside its old pods: {stall.cause}."
    end = "" if is_lasting else " The new nodes would end that."
    return f"The rollout of {change.name} stalls beside its old pods: {stall.cause}.{end}"


def _of_tight_fit(
    created: Created, plan: Plan, stalls: Mapping[Change, Stall], options: Options
) -> Iterator[str]:
    if plan.waiting:
        return  # then today's nodes are known to be too few
    if at_risk := WorstOrder(created, options).at_risk() - stalls.keys():
        yield (
            f"The fit is tight: in its own order, kube-scheduler could leave out pods of "
            f"{_names(at_risk)}."
        )


def _of_autoscalers(
    changes: Sequence[Change], view: ClusterView, options: Options
) -> Iterator[str]:
    if not (growing := [c for c in changes if (c.most_replicas or 0) > c.replicas > 0]):
        return
    created = Created(changes, view, options, at_most=True)
    scheduler = Scheduler(created.view, options)
    scheduler.schedule_all()
    left = (pod for pods, count in (+scheduler.left).items() for pod in pods.pods[-count:])
    short = created.counted(left) + Counter(
        {change: sum(each.replicas for each in created.refused[change]) for change in growing}
    )
    others = " while the other autoscalers are at theirs" if len(growing) > 1 else ""
    for change in (each for each in growing if short[each]):
        yield (
            f"{change.name} would not fit today at its maxReplicas{others}: "
            f"{short[change]:,} of {change.most_replicas:,} would not run."
        )


def _names(changes: Iterable[Change]) -> str:
    return readable.first_few(sorted({str(change.name) for change in changes}))
