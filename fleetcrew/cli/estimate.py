from collections import defaultdict
from operator import itemgetter
from typing import Any

import click

from fleetcrew.cli import answers, display, inputs, options, running, terminal
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.cli.workload import Workload, only_workload
from fleetcrew.jobs.estimate import unmodelled
from fleetcrew.jobs.request import Result
from fleetcrew.kube import readable
from fleetcrew.kube.fields import Fields

_NODES_SHOWN = 10
_COLUMNS = [
    Column(">Replicas", itemgetter("maxReplicas")),
    Column(">On nodes", itemgetter("nodeReplicas")),
    Column(">In quota", itemgetter("quotaReplicas")),
    Column(">Nodes with room", lambda result: len(result["nodes"])),
    Column(">Nodes excluded", lambda result: len(result["excludedNodes"])),
]


@click.command("estimate")
@options.workload
@options.question
def command(filename: str, output: str, **where: Any) -> None:
    """Count how many more replicas of a workload fit in a cluster."""
    target = Target(**where)
    documents = target.manifests(filename)
    source = target.source()
    with inputs.reading(filename):
        workload = only_workload(documents, target, source)
        left_out = ", ".join(unmodelled.of(Fields(workload.manifest)))
    if left_out:
        terminal.complain(
            f"warning: estimate does not model {left_out}; fewer replicas may fit. "
            "`fleetcrew fit` places them as pods"
        )
    request = source | {"replicaRequirements": workload.requirements}
    result = running.run(target, "estimate", request)
    view = answers.View(lambda title, result: show(title, workload, result), _COLUMNS)
    answers.emit(view, target, result, output)


def show(title: str, workload: Workload, result: Result) -> None:
    wanted = workload.requirements
    count = result["maxReplicas"]
    answer = readable.counted(count, "more replica")
    display.line(
        styled(title, "bold"),
        " has room for ",
        styled(answer, "bold green" if count else "bold red"),
        f" of {workload.title}",
    )
    each = ", ".join(f"{name} {text}" for name, text in wanted.get("resourceRequest", {}).items())
    display.line(
        f"Each requests {each or 'only a pod slot'}, in the namespace {wanted['namespace']}."
    )
    display.line()
    limits = [["nodes", f"{result['nodeReplicas']:,}", ""]]
    limits += [
        [f"quota {quota['name']}", f"{quota['replicas']:,}", ", ".join(quota["limitedBy"])]
        for quota in result["quotas"]
    ]
    display.table(["Room in", ">Replicas", "Limited by"], limits)
    _show_nodes(result["nodes"])
    _show_excluded(result["excludedNodes"])


def _show_nodes(nodes: list[Result]) -> None:
    if not nodes:
        return
    roomiest = sorted(nodes, key=lambda node: -node["replicas"])[:_NODES_SHOWN]
    most = roomiest[0]["replicas"]
    rows = [
        [n["name"], n["replicas"], display.bar(n["replicas"] / most), ", ".join(n["limitedBy"])]
        for n in roomiest
    ]
    display.line()
    display.table(["Node", ">Replicas", "", "Limited by"], rows)
    if len(nodes) > _NODES_SHOWN:
        display.line(f"... and {len(nodes) - _NODES_SHOWN:,} more; -o json lists all")


def _show_excluded(nodes: list[Result]) -> None:
    by_reason = defaultdict(list)
    for node in nodes:
        detail = node.get("taint") or ", ".join(node.get("limitedBy", []))
        by_reason[f"{node['reason']} ({detail})" if detail else node["reason"]].append(node["name"])
    if by_reason:
        display.line()
        display.groups(["Excluded for", ">Nodes", ""], by_reason)
