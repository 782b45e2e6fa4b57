from collections import defaultdict
from typing import Any, get_args

import click

from fleetcrew.cli import answers, display, inputs, manifests, options, running, terminal
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.hints.machine import Policy, Provider
from fleetcrew.jobs.hints.result import HintsResult, NodeVerdict
from fleetcrew.kube import quantity, readable

_NODES_DRAWN = 10


@click.command("hints")
@options.workload
@click.option("--node", "nodes", multiple=True, metavar="NAME", help="Repeatable. Default: all.")
@click.option(
    "--provider", type=click.Choice(get_args(Provider)), help="In place of each node's own."
)
@click.option("--policy", type=click.Choice(get_args(Policy)), help="In place of each node's own.")
@click.option(
    "--max-hints",
    type=click.IntRange(0, 4096),
    help="The longest list of hints in JSON or YAML. Default: 255.",
)
@options.question
def command(
    filename: str,
    nodes: tuple[str, ...],
    provider: str | None,
    policy: str | None,
    max_hints: int | None,
    output: str,
    **where: Any,
) -> None:
    """Predict which nodes would admit a pod, and on which NUMA nodes. Nothing is pinned."""
    target = Target(**where)
    documents = target.manifests(filename)
    with inputs.reading(filename):
        pod, unread = manifests.only_pod(documents, target)
    for title in unread:
        terminal.complain(f"warning: {title} is left out: hints reads only built-in kinds")
    request = {
        "pod": pod,
        "nodeNames": list(nodes) or None,
        "provider": provider,
        "topologyManagerPolicy": policy,
    }
    # Only JSON and YAML print the lists of hints, which are the bulk of a result.
    shown: dict[str, Any] = {"maxHints": max_hints if output in ("json", "yaml") else 0}
    if output == "table":
        shown["showRoom"] = True
    answer = answers.Answer(HintsResult, running.ask(target, "hints", request | shown))
    answers.emit(VIEW, target, answer, output)


def show(title: str, result: HintsResult) -> None:
    nodes = result.nodes
    known = sorted((node for node in nodes if node.room), key=lambda n: (not n.fits, -n.score))
    count = sum(node.fits for node in known)
    display.line(
        styled(title, "bold"),
        f": the pod fits on {count} of {len(known)} nodes with a NUMA topology.",
    )
    for node in known[:_NODES_DRAWN]:
        display.line()
        _draw(node)
    others = defaultdict(list)
    for node in known[_NODES_DRAWN:] + [node for node in nodes if not node.room]:
        why = f" ({node.message})" if node.message else ""
        others[(node.reason or "Fits") + why].append(node.name)
    if others:
        display.line()
        display.groups(["Other nodes", ">Nodes", ""], others)
    answers.show_warnings(result.warnings)


def _draw(node: NodeVerdict) -> None:
    verdict = (
        styled(f"fits, score {node.score}", "green") if node.fits else styled(node.reason, "red")
    )
    rules = f"{node.provider}, {node.policy}, {node.scope} scope"
    display.line(styled(node.name, "bold"), "  ", verdict, "  ", styled(rules, "dim"))
    taken = {allocation.id: allocation.resources for allocation in node.allocations}
    rows: list[list[object]] = []
    for numa in node.room or ():
        for position, (name, amounts) in enumerate(numa.resources.items()):
            free = quantity.parse(amounts.available).nanos
            total = quantity.parse(amounts.allocatable).nanos
            wanted = quantity.parse(taken.get(numa.id, {}).get(name, 0)).nanos
            lands = styled(f"<- {readable.amount(name, wanted)}", "bold green") if wanted else ""
            room = f"{readable.amount(name, free)} of {readable.amount(name, total)}"
            rows.append(
                [
                    "" if position else numa.id,
                    name,
                    display.usage_bar(1 - free / total),
                    room,
                    lands,
                ]
            )
    display.table([">NUMA", "Resource", "In use", ">Free", "The pod takes"], rows)


def _best(result: HintsResult) -> str | None:
    fitting = [node for node in result.nodes if node.fits]
    return max(fitting, key=lambda node: node.score).name if fitting else None


VIEW = answers.View[HintsResult](
    show,
    [
        Column(">Nodes that admit it", lambda result: sum(n.fits for n in result.nodes)),
        Column(">Nodes asked", lambda result: len(result.nodes)),
        Column("Best node", _best),
    ],
)
