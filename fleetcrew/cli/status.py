from typing import Any

import click

from fleetcrew.cli import answers, display, options, running, status_rows
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.request import Result
from fleetcrew.jobs.status import readiness, usage

_UNGRADED_SHOWN = 10


@click.command("status")
@options.question
def command(output: str, **where: Any) -> None:
    """Show the health and free room of a cluster, or a row for each of a fleet.

    Exits with 1 if any cluster fails or is not ready.
    """
    target = Target(**where)
    answers.emit(VIEW, target, running.ask(target, "status", {}), output)


def show(title: str, result: Result) -> None:
    _show_health(title, result)
    if sums := result.get("resourceSummary"):
        display.line()
        _show_resources(sums)
        display.line()
        _show_grades(sums.get("allocatableModelings", []), result.get("ungradedNodes", []))


def _show_health(title: str, result: Result) -> None:
    facts = [result["kubernetesVersion"]] if "kubernetesVersion" in result else []
    if nodes := result.get("nodeSummary"):
        facts.append(f"{nodes['readyNum']:,} of {nodes['totalNum']:,} nodes ready")
    health = readiness.of(result)
    verdicts = {True: styled("Ready  ", "green"), False: styled("Not ready  ", "red"), None: ""}
    display.line(styled(title, "bold"), "  ", verdicts[health.is_ready], ", ".join(facts))
    for fault in health.faults:
        display.line(styled(fault.reason, "yellow"), ": ", fault.message)
    if health.is_ready is False and "collectedAt" in result:
        display.line(
            styled(f"The numbers are the last known, of {result['collectedAt']}.", "yellow")
        )


def _show_resources(sums: Result) -> None:
    rows: list[list[object]] = []
    for each in usage.of_summary(sums).values():
        use = ["", ""]
        if each.offered_nanos:
            use = [display.usage_bar(each.requested_nanos / each.offered_nanos), f"{each.percent}%"]
        rows.append([each.resource, each.requested, each.offered, *use, each.pending])
    display.table(["Resource", ">Requested", ">Allocatable", "Use", ">", ">Pending"], rows)


def _show_grades(grades: list[Result], ungraded: list[Result]) -> None:
    most = max((grade["count"] for grade in grades), default=0) or 1
    rows = [
        [grade["grade"], grade["count"], display.bar(grade["count"] / most)] for grade in grades
    ]
    display.table([">Grade", ">Nodes", "(a higher grade has more free room)"], rows)
    for node in ungraded[:_UNGRADED_SHOWN]:
        display.line("Ungraded: ", node["name"], f" ({node['reason']})")
    if len(ungraded) > _UNGRADED_SHOWN:
        display.line(f"... and {len(ungraded) - _UNGRADED_SHOWN:,} more; -o json lists all")


VIEW = answers.View(show, status_rows.FOR_PEOPLE, flat=status_rows.EXACT)
