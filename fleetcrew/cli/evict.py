from collections import Counter, defaultdict
from typing import Any

import click

from fleetcrew.cli import answers, display, options, running, terminal
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.evict.result import EvictResult, NodeReport, Pending, Victim
from fleetcrew.kube import readable

_MODES = {"plan": "Plan", "dry-run": "DryRun", "dryrun": "DryRun", "evict": "Evict"}
_BANNERS = {
    "Plan": (styled(" PLAN: nothing was evicted ", "bold reverse cyan"), "Would go"),
    "DryRun": (
        styled(" DRY RUN: the cluster was asked, and nothing was evicted ", "bold reverse yellow"),
        "Would go",
    ),
    "Evict": (
        styled(" EVICT: the pods listed as evicted were really evicted ", "bold reverse red"),
        "Evicted",
    ),
}
_QUIET_NODES_SHOWN = 10
_PERCENT = click.IntRange(0, 100)


@click.command("evict")
@click.option("--node", metavar="NAME", help="A name or address. Default: every node.")
@click.option(
    "--mode",
    type=click.Choice(list(_MODES), case_sensitive=False),
    default="plan",
    metavar="plan|dry-run|evict",
    help="The last two need a gateway and the cluster's `allow`. Default: plan.",
)
@click.option("--enable", is_flag=True, help="Send policy.enable, as a plan always does.")
@click.option("--threshold", type=_PERCENT, metavar="PERCENT", help="Evict from this use on.")
@click.option("--lower", type=_PERCENT, metavar="PERCENT", help="Evict down to this use.")
@click.option("--strategy", type=click.Choice(["LargestFirst", "LeastDisruption"]))
@click.option(
    "--max-per-node", type=click.IntRange(min=0), metavar="N", help="At most N pods a node."
)
@options.question
def command(
    node: str | None,
    mode: str,
    enable: bool,
    threshold: int | None,
    lower: int | None,
    strategy: str | None,
    max_per_node: int | None,
    output: str,
    **where: Any,
) -> None:
    """Show which best-effort pods would relieve nodes that are short of memory, or evict them."""
    target = Target(**where)
    policy = {
        "enable": enable or mode == "plan" or None,
        "memoryEvictThresholdPercent": threshold,
        "memoryEvictLowerPercent": lower,
    }
    request = {
        "mode": _MODES[mode],
        "node": node,
        "policy": policy,
        "strategy": strategy,
        "maxNoOfPodsToEvictPerNode": max_per_node,
        "evictableNamespaces": {"include": [target.namespace]} if target.namespace else None,
    }
    answer = answers.Answer(EvictResult, running.ask(target, "evict", request))
    if any(map(_was_forbidden, answer.results)):
        terminal.complain(
            "warning: the API server forbade evictions; if the role is the cause, "
            "grant the one that `fleetcrew rbac --config FILE --cluster NAME` prints"
        )
    answers.emit(VIEW, target, answer, output)


def _was_forbidden(result: EvictResult) -> bool:
    return any(pod.reason == "Forbidden" for node in result.nodes for pod in node.passed_over)


def show(title: str, result: EvictResult) -> None:
    banner, verb = _BANNERS[result.mode]
    display.line(banner)
    looked_at = [node for node in result.nodes if node.victims or node.pending or node.passed_over]
    for node in looked_at:
        display.line()
        _show_node(node, verb)
    _show_others([node for node in result.nodes if node not in looked_at])
    display.line()
    pods = readable.counted(result.victim_count, "pod")
    display.line(styled(title, "bold"), f": {pods} {verb.lower()}.")
    answers.show_warnings(result.warnings)
    if any(node.outcome == "Disabled" for node in result.nodes):
        display.line("--enable sends `policy.enable`, for where the cluster's defaults do not.")


def _show_node(node: NodeReport, verb: str) -> None:
    is_relieved = node.outcome in ("TargetMet", "AlreadyReleasing")
    outcome = styled(node.outcome, "green" if is_relieved else "yellow")
    use = display.usage_bar((node.usage_percent or 0) / 100)
    display.line(styled(node.name, "bold"), "  ", outcome, "  ", use, "  ", node.message)
    to_release, pending, released = map(
        readable.size, (node.bytes_to_release, node.bytes_pending, node.bytes_released)
    )
    held = f"{pending} is leaving, and the victims hold {released}"
    display.line(f"Down to {node.lower_percent}% takes {to_release}: {held}.")
    rows = [_pod_row(styled(verb, "red"), pod) for pod in node.victims]
    rows += [_pod_row("Leaving", pod) for pod in node.pending]
    if rows:
        display.table(["", "Pod", ">Memory"], rows)
    spared = defaultdict(list)
    for pod in node.passed_over:
        why = f"{pod.reason} ({pod.message})" if pod.message else pod.reason
        spared[why].append(f"{pod.namespace}/{pod.name}")
    display.groups(["Spared for", ">Pods", ""], spared)


def _pod_row(label: object, pod: Victim | Pending) -> list[object]:
    return [label, f"{pod.namespace}/{pod.name}", readable.size(pod.memory_bytes)]


def _show_others(nodes: list[NodeReport]) -> None:
    if not nodes:
        return
    display.line()
    if len(nodes) <= _QUIET_NODES_SHOWN:
        display.table(["Node", "Outcome", ""], [[n.name, n.outcome, n.message] for n in nodes])
        return
    by_outcome = defaultdict(list)
    for node in nodes:
        why = "" if node.outcome == "BelowThreshold" else f" ({node.message})"
        by_outcome[node.outcome + why].append(node.name)
    display.groups(["Other nodes", ">Nodes", ""], by_outcome)


def _released_bytes(result: EvictResult) -> int:
    return sum(pod.memory_bytes for node in result.nodes for pod in node.victims)


def _outcomes(result: EvictResult) -> str | None:
    counts = Counter(node.outcome for node in result.nodes)
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())) or None


_COUNT = Column[EvictResult](">Pods", lambda result: result.victim_count)
_OUTCOMES = Column("Nodes", _outcomes)
VIEW = answers.View[EvictResult](
    show,
    [_COUNT, Column(">Memory", lambda result: readable.size(_released_bytes(result))), _OUTCOMES],
    flat=[
        Column("Mode", lambda result: result.mode),
        _COUNT,
        Column("Bytes", _released_bytes),
        _OUTCOMES,
    ],
    banner=lambda result: _BANNERS[result.mode][0],
)
