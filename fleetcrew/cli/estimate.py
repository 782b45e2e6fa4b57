from collections import defaultdict
from typing import Any

import click

from fleetcrew.cli import answers, display, inputs, manifests, options, running
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.estimate.result import EstimateResult, ExcludedNode, Room
from fleetcrew.kube import readable
from fleetcrew.kube.fields import Fields
from fleetcrew.model.manifests import title as title_of

_NODES_SHOWN = 10
_COLUMNS: list[Column[EstimateResult]] = [
    Column(">Replicas", lambda result: result.max_replicas),
    Column(">On nodes", lambda result: result.node_replicas),
    Column(">In quota", lambda result: result.quota_replicas),
    Column(">Nodes with room", lambda result: len(result.nodes)),
    Column(">Nodes excluded", lambda result: len(result.excluded_nodes)),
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
        asked = manifests.only_workload(documents, target, source)
    answer = answers.Answer(EstimateResult, running.run(target, "estimate", source | asked))
    view = answers.View(
        lambda title, result: show(title, Fields(asked["workload"]), result), _COLUMNS
    )
    answers.emit(view, target, answer, output)


def show(title: str, workload: Fields, result: EstimateResult) -> None:
    count = result.max_replicas
    answer = readable.counted(count, "more replica")
    display.line(
        styled(title, "bold"),
        " has room for ",
        styled(answer, "bold green" if count else "bold red"),
        f" of {title_of(workload)}",
    )
    each = ", ".join(f"{name} {text}" for name, text in result.resource_request.items())
    namespace = workload.at("metadata").text("namespace")
    display.line(f"Each requests {each or 'only a pod slot'}, in the namespace {namespace}.")
    display.line()
    limits = [["nodes", f"{result.node_replicas:,}", ""]]
    limits += [
        [f"quota {quota.name}", f"{quota.replicas:,}", ", ".join(quota.limited_by)]
        for quota in result.quotas
    ]
    display.table(["Room in", ">Replicas", "Limited by"], limits)
    _show_nodes(result.nodes)
    _show_excluded(result.excluded_nodes)
    answers.show_warnings(result.warnings)


def _show_nodes(nodes: list[Room]) -> None:
    if not nodes:
        return
    roomiest = sorted(nodes, key=lambda node: -node.replicas)[:_NODES_SHOWN]
    most = roomiest[0].replicas
    rows = [
        [n.name, n.replicas, display.bar(n.replicas / most), ", ".join(n.limited_by)]
        for n in roomiest
    ]
    display.line()
    display.table(["Node", ">Replicas", "", "Limited by"], rows)
    if len(nodes) > _NODES_SHOWN:
        display.line(f"... and {len(nodes) - _NODES_SHOWN:,} more; -o json lists all")


def _show_excluded(nodes: list[ExcludedNode]) -> None:
    by_reason = defaultdict(list)
    for node in nodes:
        detail = node.taint or ", ".join(node.limited_by)
        by_reason[f"{node.reason} ({detail})" if detail else node.reason].append(node.name)
    if by_reason:
        display.line()
        display.groups(["Excluded for", ">Nodes", ""], by_reason)
