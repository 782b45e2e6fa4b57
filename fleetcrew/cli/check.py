from typing import Any

import click

from fleetcrew.cli import answers, buying, check_report, display, inputs, markdown, options, running
from fleetcrew.cli.answers import Answer, Column, View
from fleetcrew.cli.release_files import ReleaseFiles
from fleetcrew.cli.target import Target
from fleetcrew.errors import JobError, invalid
from fleetcrew.jobs.check.result import CheckResult
from fleetcrew.jobs.request import Result
from fleetcrew.jobs.result import FleetRow


@click.command("check")
@click.option(
    "-f",
    "--filename",
    "filenames",
    required=True,
    multiple=True,
    type=options.FILE,
    metavar="PATH",
    help="The release's manifests: a file or a folder. Repeatable; - is standard input.",
)
@click.option("--allow-new-nodes", is_flag=True, help="Exit with 0 for NeedsNodes too.")
@options.instance_types
@buying.capacity_types
@options.whereabouts
@options.output("table", "json", "yaml", "csv", "markdown")
def command(
    filenames: tuple[str, ...],
    allow_new_nodes: bool,
    instance_types: str | None,
    capacity_types: tuple[str, ...],
    output: str,
    **where: Any,
) -> None:
    """Tell whether a whole release would run. Nothing is applied or bought.

    \b
      helm template . | fleetcrew check -f - --all-clusters

    The exit code is 0 if it runs in every cluster, 3 if it does not, 1 if a cluster gave no
    answer, and 2 if the input is refused.
    """
    target = Target(**where)
    release = ReleaseFiles(filenames, target)
    fields = {
        "instanceTypes": inputs.catalog(instance_types, target.settings),
        "capacityTypes": list(capacity_types) or None,
    }
    answer = Answer(CheckResult, _ask(target, release, fields))
    if not answer.rows:
        raise invalid("--cluster-selector: no cluster matches, so nothing was checked")
    if output in ("table", "markdown"):
        out = markdown if output == "markdown" else display
        check_report.show(answers.titled(answer, target), is_fleet=answer.is_of_fleet, out=out)
        answers.exit_if_faulty(answer)
    else:
        answers.emit(_FLAT, target, answer, output)
    passing = {"Runs", "NeedsNodes"} if allow_new_nodes else {"Runs"}
    if any(result.verdict not in passing for result in answer.results):
        click.get_current_context().exit(answers.ANSWER_IS_NO)


def _ask(target: Target, release: ReleaseFiles, fields: dict[str, Any]) -> Result:
    try:
        written = running.ask(target, "check", release.fields | fields)
    except JobError as error:
        raise JobError(release.with_file_names(error.message), error.code) from None
    for row in written.get("clusters", ()):
        if failure := row.get("error"):
            failure["message"] = release.with_file_names(failure["message"])
    return written


def show(title: str, result: CheckResult) -> None:
    check_report.show([FleetRow(title, result)], is_fleet=False)


def _hourly(result: CheckResult) -> float | None:
    """Buying nothing is free only if the release runs."""
    return result.total_price if result.new_nodes or result.verdict == "Runs" else None


_FLAT = View[CheckResult](
    show,
    [
        Column("Verdict", lambda result: result.verdict),
        Column("Workloads", lambda result: len(result.workloads)),
        Column("Replicas", lambda result: result.replicas),
        Column("On existing nodes", lambda result: result.on_existing_nodes),
        Column("On new nodes", lambda result: result.on_new_nodes),
        Column("Unplaced", lambda result: result.unplaced_replicas),
        Column("Stalled rollouts", lambda r: sum(each.rollout_stalls for each in r.workloads)),
        Column("Not understood", lambda result: len(result.not_understood)),
        Column("Hourly", _hourly),
        Column("Buy", lambda result: buying.by_type(result.new_nodes)),
        Column("Currency", lambda result: result.currency),
        Column("Price source", lambda result: result.price_source),
    ],
)
