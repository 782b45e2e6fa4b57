import dataclasses
from typing import Any

import click

from fleetcrew.cli import answers, display, options, pause, running, status_rows, terminal
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.jobs.status import usage
from fleetcrew.jobs.status.result import GradeCount, ResourceSums, StatusResult, UngradedNode
from fleetcrew.kube import readable

_UNGRADED_SHOWN = 10


@click.command("status")
@options.question
def command(output: str, **where: Any) -> None:
    """Show the health and free room of a cluster, or a row for each of a fleet.

    Exits with 1 if any cluster fails or is not ready.
    """
    target, view = Target(**where), VIEW
    if target.namespace:
        terminal.complain(
            "warning: status counts every namespace, whatever -n says; "
            f"`fleetcrew usage -n {target.namespace}` shows that one alone"
        )
        view = dataclasses.replace(
            VIEW, one=lambda title, result: show(f"{title} (all namespaces)", result)
        )
    answer = answers.Answer(StatusResult, running.ask(target, "status", {}))
    pauses = _pauses(target, answer) if output == "table" else []
    try:
        answers.emit(view, target, answer, output)
    finally:  # it exits if a cluster is not ready
        if pauses:
            display.line()
            pause.show(pauses)


def _pauses(target: Target, answer: answers.Answer[StatusResult]) -> list[dict[str, Any]]:
    """Only a gateway knows of pauses."""
    if not target.gateway:
        return []
    names = {row.name or _own_name(target) for row in answer.rows} - {None}
    if not names:
        return []
    from fleetcrew.cli import remote

    in_force = remote.connect(target.gateway).call("GET", "/v1/pause")["pauses"]
    return [each for each in in_force if each["cluster"] in {None, *names}]


def _own_name(target: Target) -> str | None:
    return None if target.snapshots else target.source().get("cluster")


def show(title: str, result: StatusResult) -> None:
    _show_health(title, result)
    if sums := result.resource_summary:
        display.line()
        _show_resources(sums)
        display.line()
        _show_grades(result.grades, result.ungraded_nodes or [])


def _show_health(title: str, result: StatusResult) -> None:
    facts = [result.kubernetes_version] if result.kubernetes_version else []
    if nodes := result.node_summary:
        facts.append(f"{nodes.ready_num:,} of {nodes.total_num:,} nodes ready")
    verdicts = {True: styled("Ready  ", "green"), False: styled("Not ready  ", "red"), None: ""}
    display.line(styled(title, "bold"), "  ", verdicts[result.is_ready], ", ".join(facts))
    if cordoned := result.cordoned_nodes:
        display.line(
            styled(f"{len(cordoned):,} cordoned", "yellow"), ": ", readable.first_few(cordoned)
        )
    for fault in result.faults:
        display.line(styled(fault.reason, "yellow"), ": ", fault.message)
    if result.is_ready is False and result.collected_at:
        display.line(styled(f"The numbers are the last known, of {result.collected_at}.", "yellow"))


def _show_resources(sums: ResourceSums) -> None:
    rows: list[list[object]] = []
    for each in usage.of_summary(sums).values():
        use = ["", ""]
        if each.offered_nanos:
            use = [display.usage_bar(each.requested_nanos / each.offered_nanos), f"{each.percent}%"]
        rows.append([each.resource, each.requested, each.offered, *use, each.pending])
    display.table(["Resource", ">Requested", ">Allocatable", "Use", ">", ">Pending"], rows)


def _show_grades(grades: list[GradeCount], ungraded: list[UngradedNode]) -> None:
    most = max((grade.count for grade in grades), default=0) or 1
    rows = [[grade.grade, grade.count, display.bar(grade.count / most)] for grade in grades]
    display.table([">Grade", ">Nodes", "(a higher grade has more free room)"], rows)
    for node in ungraded[:_UNGRADED_SHOWN]:
        display.line("Ungraded: ", node.name, f" ({node.reason})")
    if len(ungraded) > _UNGRADED_SHOWN:
        display.line(f"... and {len(ungraded) - _UNGRADED_SHOWN:,} more; -o json lists all")


VIEW = answers.View(show, status_rows.FOR_PEOPLE, flat=status_rows.EXACT)
