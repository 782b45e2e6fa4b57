from typing import Any

import click

from fleetcrew.cli import answers, buying, display, inputs, manifests, options, running, terminal
from fleetcrew.cli.answers import Column, View
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.fit.result import FitResult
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
@buying.capacity_types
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

    Several clusters are ranked by how many replicas could run, then by price. Nothing is bought.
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
    answer = answers.Answer(FitResult, running.run(target, "fit", source | request))
    if output in ("table", "csv") and instance_types and any(map(_lacks_a_pool, answer.results)):
        terminal.complain(
            "note: without a NodePool, only the types that a cluster already runs are priced; "
            "`fleetcrew provision -f` prices manifests on the whole catalog"
        )
    answers.emit(VIEW, target, answer, output)


def _lacks_a_pool(result: FitResult) -> bool:
    return any(each.reason == "NoNodePool" for each in result.unplaced)


def show(title: str, result: FitResult) -> None:
    unplaced = result.unplaced_replicas
    where = "are unplaced" if result.if_grown else "nowhere"
    display.line(
        styled(title, "bold"),
        f": of {result.replicas:,} replicas, ",
        styled(f"{result.on_existing_nodes:,} fit on today's nodes", "bold green"),
        f", {result.on_new_nodes:,} on new nodes",
        *(buying.for_price(result.total_price, result) if result.new_nodes else []),
        *([", and ", styled(f"{unplaced:,} {where}", "bold red")] if unplaced else []),
        ".",
    )
    if preempting := result.by_preemption:
        display.line(f"By preempting pods of lower priority, {preempting:,} more would run today.")
    if result.on_new_nodes:
        for entry in result.why_pending:
            display.line(f"{entry.pods:,} do not run today: {entry.message}.")
    if result.new_nodes:
        buying.show_nodes("Buy", result.new_nodes, "Pool")
    if result.unplaced:
        display.line()
        display.table(
            [">Unplaced", "Reason", ""],
            ([f"{e.replicas:,}", e.reason, e.message] for e in result.unplaced),
        )
    buying.show_if_grown(result)
    for pool in result.skipped_node_pools:
        display.line(pool.described)
    answers.show_warnings(result.warnings)


def _hourly(result: FitResult) -> float | None:
    """Buying nothing is free only if every replica has a place."""
    return result.total_price if result.new_nodes or not result.unplaced else None


_COLUMNS: list[Column[FitResult]] = [
    Column(">Fit now", lambda result: result.on_existing_nodes),
    Column(">On new nodes", lambda result: result.on_new_nodes),
    Column(">Unplaced", lambda result: result.unplaced_replicas),
    Column(">Hourly", _hourly),
    Column("Buy", lambda result: buying.by_type(result.new_nodes)),
    Column("Unplaced for", lambda r: ", ".join(e.reason for e in r.unplaced) or None),
]
VIEW = View[FitResult](
    show,
    [*_COLUMNS, *buying.IF_GROWN],
    flat=[*_COLUMNS, *buying.IF_GROWN_FLAT],
    rank=lambda result: result.rank,
)
