import itertools
from collections import defaultdict
from typing import Any

import click

from fleetcrew.cli import answers, buying, display, inputs, options, running
from fleetcrew.cli.answers import Answer, Column, View
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.consolidate import wording
from fleetcrew.jobs.consolidate.result import HOURS_A_MONTH, ConsolidateResult, Kept
from fleetcrew.kube import readable
from fleetcrew.planning.prices import money

_PLAN = styled(" PLAN: nothing was changed ", "bold reverse cyan")
_DRAIN = styled(" DRAIN: the steps listed as begun were really carried out ", "bold reverse red")
_STEPS_SHOWN = 15


@click.command("consolidate")
@click.option(
    "--mode",
    type=click.Choice(["Plan", "Drain"], case_sensitive=False),
    default="Plan",
    help="Draining needs a gateway, and the cluster's `provider` and `allow`. Default: plan.",
)
@click.option(
    "--max-evictions", type=click.IntRange(min=0), metavar="N", help="The best saving within N."
)
@click.option(
    "--min-savings",
    type=click.FloatRange(0, 100),
    metavar="PERCENT",
    help="What a step must save of its nodes' price. Default: 5.",
)
@click.option(
    "--headroom",
    type=click.FloatRange(0, 100, max_open=True),
    metavar="PERCENT",
    help="CPU and memory to leave free on nodes that take pods. Default: 10.",
)
@click.option(
    "--evict-local-storage", is_flag=True, help="Move pods with emptyDir or hostPath too."
)
@click.option("--evict-only-replicas", is_flag=True, help="Drain a workload's only ready pod too.")
@options.instance_types
@buying.capacity_types
@options.of_whole_clusters
def command(
    *,
    mode: str,
    max_evictions: int | None,
    min_savings: float | None,
    headroom: float | None,
    evict_local_storage: bool,
    evict_only_replicas: bool,
    instance_types: str | None,
    capacity_types: tuple[str, ...],
    output: str,
    **where: Any,
) -> None:
    """Show what the nodes could cost, and the steps that lead there, or carry those out."""
    target = Target(**where)
    fields = {
        "mode": mode,
        "maxEvictions": max_evictions,
        "minSavingsPercent": min_savings,
        "headroomPercent": headroom,
        "evictLocalStorage": evict_local_storage or None,
        "evictOnlyReplicas": evict_only_replicas or None,
        "instanceTypes": inputs.catalog(instance_types, target.settings),
        "capacityTypes": list(capacity_types) or None,
    }
    answers.emit(
        VIEW, target, Answer(ConsolidateResult, running.ask(target, "consolidate", fields)), output
    )


def _banner(result: ConsolidateResult) -> object:
    return _DRAIN if isinstance(result.drains, list) else _PLAN


def _monthly(price: float, result: ConsolidateResult) -> str:
    return f"{'~' * (result.price_source == 'rates')}{price * HOURS_A_MONTH:,.0f}"


def show(title: str, result: ConsolidateResult) -> None:
    display.line(_banner(result))
    display.line(styled(title, "bold"), f": {wording.headline(result)}")
    for report in result.drains or ():
        display.line(
            styled(wording.of_drain(report), "green" if report.outcome == "Done" else "red")
        )
    prices = {"Today": result.current_price, "Planned": result.planned_price}
    display.line()
    display.table(
        ["", ">An hour", ">A month"],
        (
            [name, money.figure(p, result.price_source), _monthly(p, result)]
            for name, p in prices.items()
        ),
    )
    _show_steps(result)
    _show_kept(result.kept)
    display.line()
    if result.price_source:
        display.line(styled(money.note(result.price_source, result.currency), "dim"))
    answers.show_warnings(result.warnings)


def _show_steps(result: ConsolidateResult) -> None:
    """The last two columns give the saving against the evictions, for a stop after that step."""
    evictions = itertools.accumulate(len(step.moves) for step in result.steps)
    savings = itertools.accumulate(step.saving for step in result.steps)
    rows = [
        [
            number,
            readable.first_few(step.remove),
            wording.added(step) or "-",
            len(step.moves),
            money.figure(step.saving, result.price_source),
            f"{evicted:,}",
            f"{saved / result.current_price:.0%}",
        ]
        for number, (step, evicted, saved) in enumerate(
            zip(result.steps, evictions, savings, strict=True), 1
        )
    ]
    if rows:
        display.line()
        headings = [">Step", "Remove", "Add", ">Evictions", ">Saves hourly"]
        display.first_rows([*headings, ">Evicted so far", ">Saved so far"], rows, _STEPS_SHOWN)


def _show_kept(kept: list[Kept]) -> None:
    alike = defaultdict[tuple[str, str], list[str]](list)
    for each in kept:
        alike[each.reason, each.message].append(each.node)
    rows = [
        [reason, len(nodes), readable.first_few(nodes), message]
        for (reason, message), nodes in sorted(alike.items(), key=lambda pair: -len(pair[1]))
    ]
    if rows:
        display.line()
        display.first_rows(["Kept", ">Nodes", "Names", "Why"], rows, _STEPS_SHOWN)


def _done(result: ConsolidateResult) -> int | None:
    drains = result.drains
    return sum(each.outcome == "Done" for each in drains) if isinstance(drains, list) else None


_COUNTS = [
    Column[ConsolidateResult](">Evictions", lambda result: result.evictions),
    Column(">Steps", lambda result: len(result.steps)),
    Column(">Done", _done),
    Column("Currency", lambda result: result.currency),
]
VIEW = View[ConsolidateResult](
    show,
    [
        Column(">Hourly", lambda r: money.figure(r.current_price, r.price_source)),
        Column(">Planned", lambda r: money.figure(r.planned_price, r.price_source)),
        Column(">Saves a month", lambda r: _monthly(r.saving, r)),
        *_COUNTS,
    ],
    flat=[
        Column("Hourly", lambda result: result.current_price),
        Column("Planned", lambda result: result.planned_price),
        Column("Saves a month", lambda result: round(result.saving * HOURS_A_MONTH, 2)),
        *_COUNTS,
        Column("Price source", lambda result: result.price_source),
    ],
    banner=_banner,
    rank=lambda result: (-result.saving,),
)
