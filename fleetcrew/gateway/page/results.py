"""What the result of each kind says, in a few sentences.

A kind that is not listed here gets the plain fallback of `explanations`.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from fleetcrew.gateway.page.words import first_lines, some
from fleetcrew.jobs.check.result import CheckResult
from fleetcrew.jobs.consolidate import wording as of_savings
from fleetcrew.jobs.consolidate.result import ConsolidateResult
from fleetcrew.jobs.drill import wording
from fleetcrew.jobs.drill.result import DrillResult
from fleetcrew.jobs.estimate.result import EstimateResult
from fleetcrew.jobs.evict.result import ABORTED, EvictResult, NodeReport
from fleetcrew.jobs.fit.result import FitResult, NewNodes
from fleetcrew.jobs.hints.result import BriefHints, BriefVerdict
from fleetcrew.jobs.interpret.result import BY_SCRIPT, BriefInterpretation
from fleetcrew.jobs.provision import bill
from fleetcrew.jobs.provision.result import PlannedNode, ProvisionResult
from fleetcrew.jobs.result import Record, SkippedNodePool
from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.result import StatusResult
from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.kube import readable
from fleetcrew.kube.readable import counted
from fleetcrew.planning.prices import money

_OF_VERDICT = {
    "Runs": ("The release would run.", ""),
    "NeedsNodes": ("The release needs new nodes.", "short of nodes"),
    "Unknown": ("Part of the release is not understood.", "not understood"),
    "DoesNotRun": ("The release would not run.", "would not run"),
}
_OF_DRILL = {
    "Recovers": "",
    "NeedsNodes": "short of nodes",
    "Degraded": "would be degraded",
    "Outage": "would have an outage",
}


class Explanation(NamedTuple):
    headline: str
    lines: Sequence[str] = ()
    concern: str = ""
    """What is wrong although the job succeeded, such as "not ready"."""
    rank: tuple[float, ...] = ()
    """Where clusters can be compared, the lowest is the best."""
    is_in_vain: bool = False
    """Whether nothing of what was asked has a place, so that the cluster is never the best."""
    is_answer: bool = True
    """False if the job only found that the cluster gives no answer."""
    subject: str = ""
    """What the job was asked about."""
    essentials: Sequence[str] = ()
    """Those of the lines that a fleet's entry repeats."""


def _tally(labels: Iterable[str]) -> str:
    return some([f"{count:,} {label}" for label, count in Counter(labels).most_common()])


def _purchases(counts: Iterable[tuple[PlannedNode | NewNodes, int]]) -> list[str]:
    alike = Counter[str]()
    for node, count in counts:
        zone = f", zone {node.zone}" if node.zone else ""
        place = f"{node.capacity_type}{zone}, pool {node.node_pool}"
        alike[f"{node.instance_type} ({place})"] += count
    return first_lines([f"{count:,} × {kind}" for kind, count in alike.items()])  # noqa: RUF001


def _skipped(pools: Iterable[SkippedNodePool]) -> list[str]:
    return first_lines([pool.described for pool in pools])


def _placement(existing: int, new: int, new_nodes: int, price: str, unplaced: int) -> str:
    parts = [f"{existing:,} on existing nodes"]
    if new_nodes:
        parts.append(f"{new:,} on {counted(new_nodes, 'new node')} for {price}")
    if unplaced:
        parts.append(f"{unplaced:,} unplaced")
    return ", ".join(parts)


def _if_grown(result: FitResult | ProvisionResult) -> str:
    """A sentence to follow the headline's first, or nothing."""
    if not (grown := result.if_grown):
        return ""
    nodes = counted(grown.node_count, "node")
    price = money.hourly(grown.total_price, grown.price_source, result.currency)
    return f" If node groups grew by {nodes}, {grown.replicas:,} more would run, for {price}."


def _growth(result: FitResult | ProvisionResult) -> list[str]:
    added = result.if_grown.new_nodes if result.if_grown else []
    return [f"If grown: {line}" for line in _purchases((nodes, nodes.count) for nodes in added)]


def _status(result: StatusResult) -> Explanation:
    lines = list(dict.fromkeys(f"{fault.reason}: {fault.message}" for fault in result.faults))
    if result.is_ready is False:
        headline = " ".join(["Not ready.", *lines[:1]])
        return Explanation(headline, lines[1:], "not ready", is_answer=bool(result.observed_ready))
    if result.node_summary is None:
        raise ValueError("a status with neither a fault nor numbers")
    ready, nodes = result.node_summary.ready_num, result.node_summary.total_num
    usages = usage.of_summary(result.resource_summary).values()
    shares = [
        f"{each.percent}% of {each.resource}"
        for each in usages
        if each.resource in ("cpu", "memory") and each.percent is not None
    ]
    requested = f"; {' and '.join(shares)} requested" if shares else ""
    if waiting := [f"{each.resource} {each.pending}" for each in usages if each.pending]:
        lines.append(f"Pending: {some(waiting)}.")
    headline = f"{ready:,} of {counted(nodes, 'node')} ready{requested}."
    return Explanation(headline, lines, "" if ready else "without a ready node")


def _estimate(result: EstimateResult) -> Explanation:
    headline = f"Room for {counted(result.max_replicas, 'more replica')}"
    if result.max_replicas < result.node_replicas:
        tightest = min(result.quotas, key=lambda quota: quota.replicas)
        headline += f", limited by the quota {tightest.name}"
    elif result.nodes:
        headline += f", on {counted(len(result.nodes), 'node')}"
    lines = []
    if result.nodes:
        limits = sorted({name for node in result.nodes for name in node.limited_by})
        lines.append(f"Nodes have room for {result.node_replicas:,}, limited by {some(limits)}.")
    lines += first_lines(
        [
            f"The quota {quota.name} leaves room for {quota.replicas:,}, "
            f"limited by {some(quota.limited_by)}."
            for quota in result.quotas
        ]
    )
    if result.excluded_nodes:
        lines.append(f"Excluded nodes: {_tally(n.reason for n in result.excluded_nodes)}.")
    lines += first_lines(result.warnings)
    is_full = not result.max_replicas
    concern, rank = "no room" if is_full else "", (-result.max_replicas,)
    return Explanation(f"{headline}.", lines, concern, rank, is_in_vain=is_full)


def _interpret(result: BriefInterpretation) -> Explanation:
    source = "a customization" if result.interpreter == BY_SCRIPT else "the built-in rule"
    return Explanation(f"{result.operation}, by {source}{_interpretation(result)}.")


def _interpretation(result: BriefInterpretation) -> str:
    if result.replicas is not None:
        needs = result.replica_requirements
        request = needs.get("resourceRequest", {}) if isinstance(needs, dict) else {}
        each = some([f"{name} {amount}" for name, amount in request.items()])
        return f": {counted(result.replicas, 'replica')}" + (f", each of {each}" if each else "")
    if result.healthy is not None:
        return ": healthy" if result.healthy else ": not healthy"
    if result.dependencies is not None:
        return f": it depends on {counted(len(result.dependencies), 'object')}"
    if result.components is not None:
        return f": {counted(len(result.components), 'component')}"
    return ""


def _evict(result: EvictResult) -> Explanation:
    pods = counted(result.victim_count, "pod")
    relieved = some([node.name for node in result.nodes if node.victims])
    origin = f" from {relieved}" if relieved else ""
    if result.mode == "Evict":
        headline = f"Evicted {pods}{origin}."
    else:
        mode = "Dry run" if result.mode == "DryRun" else result.mode
        headline = f"{mode}: {pods} would go{origin}. Nothing was evicted."
    lines = first_lines([_relief(node) for node in result.nodes if node.bytes_to_release])
    quiet = [node for node in result.nodes if not node.bytes_to_release]
    if len(quiet) == 1:
        lines.append(f"{quiet[0].name} ({quiet[0].outcome}): {quiet[0].message}.")
    elif quiet:
        lines.append(f"Nodes left alone: {_tally(node.outcome for node in quiet)}.")
    lines += first_lines(result.warnings)
    is_short = any(node.outcome in ("TargetNotMet", ABORTED) for node in result.nodes)
    return Explanation(headline, lines, "short of the target" if is_short else "")


def _relief(node: NodeReport) -> str:
    needed = readable.size(node.bytes_to_release)
    parts = [f"{node.name} ({node.outcome}): {node.message}, so {needed} must go."]
    if node.victims:
        victims = some([f"{pod.namespace}/{pod.name}" for pod in node.victims])
        parts.append(f"Chosen: {victims}, holding {readable.size(node.bytes_released)}.")
    if node.pending:
        parts.append(f"Leaving already: {counted(len(node.pending), 'pod')}.")
    if node.passed_over:
        spared = [f"{pod.namespace}/{pod.name} ({pod.reason})" for pod in node.passed_over]
        parts.append(f"Spared: {some(spared)}.")
    return " ".join(parts)


def _hints(result: BriefHints) -> Explanation:
    unknown = ("NoTopology", "InvalidTopology")
    known = [node for node in result.nodes if node.reason not in unknown]
    fitting = sorted((node for node in known if node.fits), key=lambda node: -node.score)
    lines = first_lines([_fitting(node) for node in fitting])
    if refusing := [str(node.reason) for node in known if not node.fits]:
        lines.append(f"Nodes that refuse it: {_tally(refusing)}.")
    if unjudged := [str(node.reason) for node in result.nodes if node.reason in unknown]:
        lines.append(f"Other nodes: {_tally(unjudged)}.")
    nodes = counted(len(known), "node")
    return Explanation(f"The pod fits on {len(fitting):,} of {nodes} with a NUMA topology.", lines)


def _fitting(node: BriefVerdict) -> str:
    numa = some([str(number) for number in node.numa_nodes])
    return f"{node.name} fits with score {node.score}" + (f", on NUMA {numa}." if numa else ".")


def _provision(result: ProvisionResult) -> Explanation:
    left_out = Counter(f"{pod.reason}: {pod.message}" for pod in result.unschedulable)
    errors = [each.error for each in result.ordered if each.has_failed]
    failures = Counter(f"{error.code}: {error.message}" for error in errors if error)
    lines = [
        *_purchases((node, 1) for node in result.bought),
        *first_lines([f"{counted(n, 'pod')} unplaced. {why}" for why, n in left_out.items()]),
        *first_lines([f"{counted(n, 'node')} failed. {why}" for why, n in failures.items()]),
        *_growth(result),
        *_skipped(result.skipped_node_pools),
        *first_lines(result.warnings),
    ]
    return Explanation(_plan_or_launch(result), lines, "not fully launched" if errors else "")


def _plan_or_launch(result: ProvisionResult) -> str:
    if not (pending := result.summary.pending):
        return "No pod is pending."
    bought = result.bought
    existing, new = result.summary.on_existing_nodes, sum(len(node.pods) for node in bought)
    price = money.hourly(bill.total(node.price for node in bought), None, result.currency)
    placed = _placement(existing, new, len(bought), price, pending - existing - new)
    plan = f"{counted(pending, 'pending pod')}: {placed}.{_if_grown(result)}"
    if not result.ordered:
        return f"Plan for {plan} Nothing was bought."
    return f"Launch for {plan} Nodes ordered: {_tally(each.state for each in result.ordered)}."


def _fit(result: FitResult) -> Explanation:
    placed = _placement(
        result.on_existing_nodes,
        result.on_new_nodes,
        sum(nodes.count for nodes in result.new_nodes),
        money.hourly(result.total_price, None, result.currency),
        result.unplaced_replicas,
    )
    lines = []
    if more := result.by_preemption:
        lines.append(f"By preempting pods of lower priority, {more:,} more would run today.")
    if result.on_new_nodes:  # as in the terminal: otherwise `unplaced` tells why
        lines += first_lines(
            [f"{each.pods:,} do not run today: {each.message}." for each in result.why_pending]
        )
    essentials = [
        *(f"Buy {line}" for line in _purchases((each, each.count) for each in result.new_nodes)),
        *(f"{each.replicas:,} unplaced. {each.reason}: {each.message}" for each in result.unplaced),
        *_growth(result),
    ]
    lines += [*essentials, *_skipped(result.skipped_node_pools), *first_lines(result.warnings)]
    is_nowhere = 0 < result.replicas == result.unplaced_replicas
    return Explanation(
        f"Of {counted(result.replicas, 'replica')}, {placed}.{_if_grown(result)}",
        lines,
        concern=_shortfall(result, is_nowhere),
        rank=result.rank,
        is_in_vain=is_nowhere and not result.if_grown,
        subject=result.workload,
        essentials=essentials,
    )


def _shortfall(result: FitResult, is_nowhere: bool) -> str:
    if not result.unplaced_replicas:
        return ""
    if result.if_grown and result.if_grown.replicas == result.unplaced_replicas:
        return "short of nodes"
    return "nothing fits" if is_nowhere and not result.if_grown else "replicas unplaced"


def _check(result: CheckResult) -> Explanation:
    placed = _placement(
        result.on_existing_nodes,
        result.on_new_nodes,
        sum(nodes.count for nodes in result.new_nodes),
        money.hourly(result.total_price, result.price_source, result.currency),
        result.unplaced_replicas,
    )
    size = f"{counted(result.replicas, 'replica')} in {counted(len(result.workloads), 'workload')}"
    sentence, concern = _OF_VERDICT[result.verdict]
    headline = f"{sentence} Of {size}, {placed}."
    if stalled := [each.name for each in result.workloads if each.rollout_stalls]:
        headline += f" On today's nodes, the rollout of {some(stalled)} stalls."
    unplaced = [
        f"{each.name}: {entry.replicas:,} unplaced. {entry.reason}: {entry.message}"
        for each in result.workloads
        for entry in each.unplaced
    ]
    lines = [
        *first_lines(unplaced),
        *first_lines([f"{each.name}: {each.message}." for each in result.not_understood]),
        *_purchases((nodes, nodes.count) for nodes in result.new_nodes),
        *first_lines(result.warnings),
    ]
    return Explanation(headline, lines, concern)


def _drill(result: DrillResult) -> Explanation:
    worst, *others = result.scenarios
    stranded = [
        f"{e.workload}: {e.pods:,} stranded, {e.left:,} left. {e.reason}: {e.message}"
        for e in worst.stranded
    ]
    lines = [
        *first_lines(stranded),
        *first_lines([wording.headline(each, result.how, result.currency) for each in others]),
        *first_lines(result.warnings),
    ]
    headline = wording.headline(worst, result.how, result.currency)
    return Explanation(headline, lines, _OF_DRILL[result.verdict])


def _consolidate(result: ConsolidateResult) -> Explanation:
    drains = result.drains or []
    lines = [
        *first_lines([of_savings.of_drain(each) for each in drains]),
        *([f"Kept: {_tally(each.reason for each in result.kept)}."] if result.kept else []),
        *first_lines(result.warnings),
    ]
    concern = "drain stopped" if any(each.outcome == "Stopped" for each in drains) else ""
    return Explanation(of_savings.headline(result), lines, concern)


def _usage(result: UsageResult) -> Explanation:
    def hourly(price: float | None) -> str:
        return money.hourly(price, result.price_source, result.currency)

    total, idle = result.hourly_price, result.idle_price
    pods = counted(sum(row.pods for row in result.rows), "pod")
    idle_share = f", of which {idle / total:.0%} is idle" if total and idle else ""
    rows = [
        f"{row.name}: {counted(row.pods, 'pod')}, for {hourly(row.hourly_price)}."
        for row in result.rows
    ]
    headline = f"{pods} by {result.by}, for {hourly(total)}{idle_share}."
    return Explanation(headline, [*first_lines(rows), *first_lines(result.warnings)])


# The brief types leave the bulk unbuilt. A user's objects can also hold anything, and the page is
# often on show.
BY_KIND: dict[str, tuple[type[Record], Callable[[Any], Explanation]]] = {
    "status": (StatusResult, _status),
    "estimate": (EstimateResult, _estimate),
    "interpret": (BriefInterpretation, _interpret),
    "evict": (EvictResult, _evict),
    "hints": (BriefHints, _hints),
    "provision": (ProvisionResult, _provision),
    "fit": (FitResult, _fit),
    "usage": (UsageResult, _usage),
    "check": (CheckResult, _check),
    "drill": (DrillResult, _drill),
    "consolidate": (ConsolidateResult, _consolidate),
}
