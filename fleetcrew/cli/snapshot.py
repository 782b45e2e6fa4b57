from typing import Any

import click

from fleetcrew import validation
from fleetcrew.cli import display, options
from fleetcrew.cli.target import Target
from fleetcrew.jobs.request import Request
from fleetcrew.kube import redaction
from fleetcrew.kube.listing import Listing, Source
from fleetcrew.kube.values import ApiType
from fleetcrew.runs import kinds


@click.command("snapshot")
@options.cluster
@options.output("json", "yaml")
def command(output: str, **where: Any) -> None:
    """Print what the jobs read of a cluster, for use with --snapshot.

    Environment values, commands, arguments and probes are left out.
    """
    target = Target(**where)
    request = validation.parse(Request, target.source())
    with target.job_context() as context:
        source = context.open(request)
        items = [item for api_type in kinds.everything_read() for item in _saved(source, api_type)]
    display.emit({"apiVersion": "v1", "kind": "List", "items": items}, output)


def _saved(source: Source, api_type: ApiType) -> list[dict[str, Any]]:
    named = {"apiVersion": api_type.api_version, "kind": api_type.kind}
    return source.reduce(
        Listing(api_type, dict[str, Any]),
        lambda items: [named | redaction.redacted(item) for item in items],
    )
