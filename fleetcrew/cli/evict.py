from collections import Counter, defaultdict
from operator import itemgetter
from typing import Any

import click

from fleetcrew.cli import answers, display, options, running, terminal
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.request import Result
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
    result = running.ask(target, "evict", request)
    if any(map(_was_forbidden, answers.answered(result))):
        terminal.complain(
            "warning: the API server forbade evictions; if the role is the cause, "
            "grant the one that `fleetcrew rbac --config FILE --cluster NAME` prints"
        )
    answers.emit(VIEW, target, result, output)


def _was_forbidden(result: Result) -> bool:
    return any(
        pod["reason"] == "Forbidden" for node in result["nodes"] for pod in node["passedOver"]
    )


def show(title: str, result: Result) -> None:
    banner, verb = _BANNERS[result["mode"]]
    display.line(banner)
    looked_at = [
        node for node in result["nodes"] if node["victims"] or node["pending"] or node["passedOver"]
    ]
    for node in looked_at:
        display.line()
        _show_node(node, verb)
    _show_others([node for node in result["nodes"] if node not in looked_at])
    display.line()
    pods = readable.counted(result["victimCount"], "pod")
    display.line(styled(title, "bold"), f": {pods} {verb.lower()}.")
    if any(node["outcome"] == "Disabled" for node in result["nodes"]):
        display.line("--enable sends `policy.enable`, for where the cluster's defaults do not.")


def _show_node(node: Result, verb: str) -> None:
    is_relieved = node["outcome"] in ("TargetMet", "AlreadyReleasing")
    outcome = styled(node["outcome"], "green" if is_relieved else "yellow")
    use = display.usage_bar(node["usagePercent"] / 100)
    display.line(styled(node["name"], "bold"), "  ", outcome, "  ", use, "  ", node["message"])
    to_release, pending, released = (
        readable.size(node[f"bytes{part}"]) for part in ("ToRelease", "Pending", "Released")
    )
    held = f"{pending} is leaving, and the victims hold {released}"
    display.line(f"Down to {node['lowerPercent']}% takes {to_release}: {held}.")
    rows: list[list[object]] = [
        [label, f"{pod['namespace']}/{pod['name']}", readable.size(pod["memoryBytes"])]
        for label, pods in ((styled(verb, "red"), node["victims"]), ("Leaving", node["pending"]))
        for pod in pods
    ]
    if rows:
        display.table(["", "Pod", ">Memory"], rows)
    spared = defaultdict(list)
    for pod in node["passedOver"]:
        why = f"{pod['reason']} ({pod['message']})" if "message" in pod else pod["reason"]
        spared[why].append(f"{pod['namespace']}/{pod['name']}")
    display.groups(["Spared for", ">Pods", ""], spared)


def _show_others(nodes: list[Result]) -> None:
    if not nodes:
        return
    display.line()
    if len(nodes) <= _QUIET_NODES_SHOWN:
        display.table(
            ["Node", "Outcome", ""], [[n["name"], n["outcome"], n["message"]] for n in nodes]
        )
        return
    by_outcome = defaultdict(list)
    for node in nodes:
        why = "" if node["outcome"] == "BelowThreshold" else f" ({node['message']})"
        by_outcome[node["outcome"] + why].append(node["name"])
    display.groups(["Other nodes", ">Nodes", ""], by_outcome)


def _released_bytes(result: Result) -> int:
    return sum(pod["memoryBytes"] for node in result["nodes"] for pod in node["victims"])


def _outcomes(result: Result) -> str | None:
    counts = Counter(node["outcome"] for node in result["nodes"])
    return ", ".join(f"{count} {outcome}" for outcome, count in sorted(counts.items())) or None


_COUNT, _OUTCOMES = Column(">Pods", itemgetter("victimCount")), Column("Nodes", _outcomes)
VIEW = answers.View(
    show,
    [_COUNT, Column(">Memory", lambda result: readable.size(_released_bytes(result))), _OUTCOMES],
    flat=[Column("Mode", itemgetter("mode")), _COUNT, Column("Bytes", _released_bytes), _OUTCOMES],
    banner=lambda result: _BANNERS[result["mode"]][0],
)
