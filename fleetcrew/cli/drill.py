from typing import Any, get_args

import click

from fleetcrew.cli import answers, drill_report, inputs, options, running
from fleetcrew.cli.answers import Answer
from fleetcrew.cli.target import Target
from fleetcrew.errors import invalid
from fleetcrew.jobs.drill.request import Each, How
from fleetcrew.jobs.drill.result import VERDICTS, DrillResult

_FAILING_FROM = {"needs-nodes": 1, "degraded": 2, "outage": 3, "never": len(VERDICTS)}


@click.command("drill")
@click.option("--zone", metavar="NAME", help="Lose this zone.")
@click.option("--node-group", metavar="NAME", help="Lose this node group or NodePool.")
@click.option("--node", "nodes", multiple=True, metavar="NAME", help="Lose this node. Repeatable.")
@click.option(
    "-l",
    "--node-selector",
    callback=options.selector,
    metavar="SELECTOR",
    help="Lose the nodes whose labels match.",
)
@click.option("--whole-cluster", is_flag=True, help="Lose the cluster, and move into the others.")
@click.option(
    "--into",
    multiple=True,
    metavar="NAME",
    help="A cluster that may take its workloads, the first by preference. Default: all others.",
)
@click.option(
    "--into-selector",
    callback=options.selector,
    metavar="SELECTOR",
    help="In place of --into: the clusters whose labels match.",
)
@click.option(
    "--each",
    type=click.Choice(get_args(Each), case_sensitive=False),
    help="Lose each of these in turn. Default: zone.",
)
@click.option(
    "--how",
    type=click.Choice(get_args(How), case_sensitive=False),
    help="The nodes become unreachable (the default), are deleted, or are drained.",
)
@click.option(
    "--fail-on",
    type=click.Choice(list(_FAILING_FROM), case_sensitive=False),
    default="outage",
    show_default=True,
    help="Exit with 3 for this verdict or a worse one.",
)
@options.instance_types
@options.of_whole_clusters
def command(
    *,
    zone: str | None,
    node_group: str | None,
    nodes: tuple[str, ...],
    node_selector: dict[str, Any] | None,
    whole_cluster: bool,
    into: tuple[str, ...],
    into_selector: dict[str, Any] | None,
    each: str | None,
    how: str | None,
    fail_on: str,
    instance_types: str | None,
    output: str,
    **where: Any,
) -> None:
    """Lose a zone, a node group or a cluster on paper. Nothing is changed.

    \b
      fleetcrew drill --all-clusters
      fleetcrew drill --node-group general --how drain
      fleetcrew drill --cluster east --whole-cluster --into west

    The exit code is 3 if a verdict is as bad as --fail-on, 1 if a cluster gave no answer, and 2
    if the input is refused.
    """
    if into and into_selector:
        raise click.UsageError("give only one of --into and --into-selector")
    whole_cluster = whole_cluster or bool(into or into_selector)
    losses = {
        "zone": zone,
        "nodeGroup": node_group,
        "nodes": list(nodes) or None,
        "nodeSelector": node_selector,
        "cluster": whole_cluster or None,
    }
    lose = {key: value for key, value in losses.items() if value is not None}
    if len(lose) + bool(each) > 1:
        raise click.UsageError(
            "give only one of --zone, --node-group, --node, --node-selector, --whole-cluster "
            "and --each"
        )
    target = Target(**where, needs_others=whole_cluster)
    fields = {
        "lose": lose or None,
        "each": each,
        "how": how,
        "into": list(map(target.cluster_called, into)) or into_selector,
        "instanceTypes": inputs.catalog(instance_types, target.settings),
    }
    answer = Answer(DrillResult, running.ask(target, "drill", fields))
    if not answer.rows:
        raise invalid("--cluster-selector: no cluster matches, so nothing was drilled")
    answers.emit(drill_report.VIEW, target, answer, output)
    if any(VERDICTS.index(r.verdict) >= _FAILING_FROM[fail_on] for r in answer.results):
        click.get_current_context().exit(answers.ANSWER_IS_NO)
