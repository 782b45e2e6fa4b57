from typing import Any

import click

from fleetcrew.cli import answers, display, inputs, options, running, spreadsheet, usage_rows
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.cli.usage_rows import Line
from fleetcrew.jobs.usage.request import OF_NODES
from fleetcrew.jobs.usage.result import UsageResult
from fleetcrew.planning.prices import book, money


@click.command("usage")
@click.option(
    "--by",
    metavar="GROUPING",
    help="namespace, workload, label:KEY, nodeGroup, zone or node. Default: namespace.",
)
@click.option(
    "--sort-by",
    type=click.Choice(list(usage_rows.ORDERS)),
    default="price",
    show_default=True,
    help="The order of a table's or CSV's rows. The largest comes first.",
)
@options.instance_types
@options.question
def command(
    by: str | None, sort_by: str, instance_types: str | None, output: str, **where: Any
) -> None:
    """Show who holds the room of a cluster, and what it costs.

    Every namespace counts unless -n names one.
    """
    target = Target(**where)
    request = {
        "by": by,
        "namespace": target.namespace or None,
        "instanceTypes": inputs.catalog(instance_types, target.settings),
    }
    answer = answers.Answer(UsageResult, running.ask(target, "usage", request))
    if output == "csv":
        answers.warn(answer)
        _write_csv(target, answer, sort_by)
    elif output != "table":
        display.emit(answer.written, output)
    elif answer.is_of_fleet:
        answers.warn(answer)
        _show_fleet(target, answer, sort_by)
    else:
        scope = f", namespace {target.namespace}" if target.namespace else ""
        show(target.title + scope, answer.results[0], sort_by)
    answers.exit_if_faulty(answer)


def show(title: str, result: UsageResult, order: str = "price") -> None:
    _show_total(title, [result])
    _show_lines(result.by, usage_rows.lines("", result), order)
    if result.hourly_price:
        display.line(styled(money.note(result.price_source, result.currency), "dim"))
    answers.show_warnings(result.warnings)


def _show_fleet(target: Target, answer: answers.Answer[UsageResult], order: str) -> None:
    rows, results = answers.titled(answer, target), answer.results
    answers.show_fleet(VIEW, rows)
    if not results:
        return
    display.line()
    # A cluster's `defaults` may give it a grouping of its own.
    groupings = sorted({result.by for result in results})
    scope = f", namespace {target.namespace}" if target.namespace else ""
    _show_total(f"{len(results):,} of {len(rows):,} clusters{scope}", results)
    for by in groupings:
        lines = [
            line
            for row in rows
            if row.result and row.result.by == by
            for line in usage_rows.lines(row.name, row.result)
        ]
        _show_lines(by, lines if by in OF_NODES else usage_rows.merged(lines), order)
    if priced := [result for result in results if result.hourly_price]:
        source = book.weakest(result.price_source for result in priced)
        display.line(styled(money.note(source, priced[0].currency), "dim"))


def _show_total(title: str, results: list[UsageResult]) -> None:
    total = usage_rows.known_sum(result.hourly_price for result in results)
    idle = usage_rows.known_sum(result.idle_price for result in results)
    source = book.weakest(result.price_source for result in results)
    said = money.hourly(total, source, results[0].currency)
    if total and idle:
        said += f", of which {money.figure(idle, source)} ({idle / total:.0%}) is idle"
    display.line(styled(title, "bold"), "  ", said)


def _show_lines(by: str, lines: list[Line], order: str) -> None:
    display.line()
    if lines:
        usage_rows.show(by, usage_rows.in_order(lines, order))
        display.line()


def _write_csv(target: Target, answer: answers.Answer[UsageResult], order: str) -> None:
    cells: list[list[object]] = []
    for row in answers.titled(answer, target):
        if row.result:
            lines = usage_rows.in_order(usage_rows.lines(row.name, row.result), order)
            priced = [row.result.currency, row.result.price_source]
            cells += ([row.name, *usage_rows.exact(line), *priced, None, None] for line in lines)
        elif row.error:
            blanks = [None] * (len(usage_rows.EXACT) + 2)
            cells.append([row.name, *blanks, row.error.code, row.error.message])
    headings = ["Cluster", *usage_rows.EXACT, "Currency", "Price source", "Fault", "Message"]
    spreadsheet.write(headings, cells)


def _idle_share(result: UsageResult) -> object:
    if not result.hourly_price or not result.idle_price:
        return None
    return usage_rows.share(result.idle_price / result.hourly_price)


def _idle(result: UsageResult) -> str | None:
    return money.figure(result.idle_price, result.price_source) if result.idle_price else None


VIEW = answers.View[UsageResult](
    show,
    [
        answers.Column(">Pods", lambda result: sum(row.pods for row in result.rows)),
        answers.Column(">Price", lambda each: money.figure(each.hourly_price, each.price_source)),
        answers.Column(">Idle", _idle),
        answers.Column("Idle share", _idle_share),
        answers.Column("Dearest", lambda result: result.rows[0].name if result.rows else None),
    ],
    rank=lambda result: (-(result.hourly_price or 0),),
)
