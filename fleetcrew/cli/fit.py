from collections import Counter
from operator import itemgetter
from typing import Any, get_args

import click

from fleetcrew.cli import answers, display, inputs, manifests, options, running, terminal
from fleetcrew.cli.answers import Column, View
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.fit.request import CapacityType
from fleetcrew.jobs.request import Result
from fleetcrew.model.workload import MAX_REPLICAS


@click.command("fit")
@options.workload
@click.option(
    "--replicas",
    type=click.IntRange(0, MAX_REPLICAS),
    metavar="N",
    help="Default: the manifest's own.",
)
@options.instance_types
@click.option(
    "--capacity-type",
    "capacity_types",
    type=click.Choice(get_args(CapacityType)),
    multiple=True,
    help="The offerings to consider. Repeatable. Default: on-demand.",
)
@options.question
def command(
    filename: str,
    replicas: int | None,
    instance_types: str | None,
    capacity_types: tuple[str, ...],
    output: str,
    **where: Any,
) -> None:
    """Show how many replicas run on today's nodes, and what nodes for the rest would cost.

    Several clusters are ranked by fewest unplaced replicas, then by price. Nothing is bought.
    """
    target = Target(**where)
    documents, source = target.manifests(filename), target.source()
    with inputs.reading(filename):
        asked = manifests.only_workload(documents, target, source)
    request = asked | {
        "replicas": replicas,
        "instanceTypes": inputs.catalog(instance_types, target.settings),
        "capacityTypes": list(capacity_types) or None,
    }
    result = running.run(target, "fit", source | request)
    if (
        output in ("table", "csv")
        and instance_types
        and any(map(_lacks_a_pool, answers.answered(result)))
    ):
        terminal.complain(
            "note: nodes are priced only for a cluster's NodePools; "
            "without any, `fleetcrew provision -f` prices manifests"
        )
    answers.emit(VIEW, target, result, output)


def _lacks_a_pool(result: Result) -> bool:
    return any(each["reason"] == "NoNodePool" for each in result["unplaced"])


def show(title: str, result: Result) -> None:
    unplaced = _unplaced(result)
    display.line(
        styled(title, "bold"),
        f": of {result['replicas']:,} replicas, ",
        styled(f"{result['onExistingNodes']:,} fit on today's nodes", "bold green"),
        f", {result['onNewNodes']:,} on new nodes for ",
        styled(f"{result['totalPrice']:,.4f} an hour", "bold"),
        *([", and ", styled(f"{unplaced:,} nowhere", "bold red")] if unplaced else []),
        ".",
    )
    if preempting := result.get("byPreemption"):
        display.line(f"By preempting pods of lower priority, {preempting:,} more would run today.")
    if result["onNewNodes"]:
        for entry in result.get("whyPending", ()):
            display.line(f"{entry['pods']:,} do not run today: {entry['message']}.")
    if result["newNodes"]:
        keys = ("count", "nodePool", "instanceType", "zone", "capacityType")
        display.line()
        display.table(
            [">Buy", "Pool", "Type", "Zone", "Capacity"],
            ([nodes[key] for key in keys] for nodes in result["newNodes"]),
        )
    if result["unplaced"]:
        display.line()
        display.table(
            [">Unplaced", "Reason", ""],
            ([f"{e['replicas']:,}", e["reason"], e["message"]] for e in result["unplaced"]),
        )
    for pool in result["skippedNodePools"]:
        display.line(f"The NodePool {pool['name']} is skipped: {pool['reason']}.")
    answers.show_warnings(result)


def _unplaced(result: Result) -> int:
    return sum(entry["replicas"] for entry in result["unplaced"])


def _to_buy(result: Result) -> str | None:
    counts = Counter[str]()
    for nodes in result["newNodes"]:
        counts[nodes["instanceType"]] += nodes["count"]
    return ", ".join(f"{count} x {name}" for name, count in counts.most_common()) or None


VIEW = View(
    show,
    columns=[
        Column(">Fit now", itemgetter("onExistingNodes")),
        Column(">On new nodes", itemgetter("onNewNodes")),
        Column(">Unplaced", _unplaced),
        Column(">Hourly", lambda result: float(result["totalPrice"])),
        Column("Buy", _to_buy),
        Column("Unplaced for", lambda r: ", ".join(e["reason"] for e in r["unplaced"]) or None),
    ],
    rank=lambda result: (_unplaced(result), result["totalPrice"]),
)
