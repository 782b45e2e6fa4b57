from typing import TYPE_CHECKING, Any

import click

from fleetcrew import validation
from fleetcrew.cli import display, options, running, terminal
from fleetcrew.cli.target import Target
from fleetcrew.jobs.request import Request
from fleetcrew.kube import redaction
from fleetcrew.kube.listing import Listing
from fleetcrew.kube.snapshot import Snapshot
from fleetcrew.kube.values import ApiType
from fleetcrew.runs import kinds

if TYPE_CHECKING:
    from fleetcrew.clusters.live import LiveCluster


@click.command("snapshot")
@options.cluster
@options.output("json", "yaml")
def command(output: str, **where: Any) -> None:
    """Print what the jobs read of a cluster, for use with --snapshot.

    Environment values, commands, arguments and probes are left out.
    """
    target = Target(**where)
    request = validation.parse(Request, target.source())
    with running.job_context(target) as context:
        source = context.open(request)
        items = [item for api_type in kinds.everything_read() for item in _saved(source, api_type)]
    display.emit({"apiVersion": "v1", "kind": "List", "items": items}, output)


def _saved(source: "Snapshot | LiveCluster", api_type: ApiType) -> list[dict[str, Any]]:
    if not isinstance(source, Snapshot) and api_type.group:
        if source.is_down(api_type):
            terminal.complain(
                f"warning: {api_type.api_version} does not answer; {api_type.kind} is left out"
            )
            return []
        if not source.serves(api_type):
            return []
    named = {"apiVersion": api_type.api_version, "kind": api_type.kind}
    return source.reduce(
        Listing(api_type, dict[str, Any]),
        lambda items: [named | redaction.redacted(item) for item in items],
    )
