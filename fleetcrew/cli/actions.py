from typing import Any

import click

from fleetcrew.cli import display, options, remote, spreadsheet

_HEADINGS = ["Time", "Cluster", "Action", "Object", "Outcome", "By", "Reason", "Job"]


@click.command("actions")
@click.option("--cluster", metavar="NAME")
@click.option("-n", "--namespace", metavar="NAME")
@click.option("--name", metavar="NAME", help="Of the pod or node.")
@click.option("--since", metavar="TIME", help="An RFC 3339 time, or an age such as 2h.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True)
@options.gateway
@options.output("table", "json", "yaml", "csv")
def command(limit: int, gateway: str | None, output: str, **filters: Any) -> None:
    """List what fleetcrew has written to clusters, newest first."""
    actions = remote.newest(remote.connect(gateway), "actions", limit, filters)
    rows = [_row(entry) for entry in actions]
    if output == "csv":
        spreadsheet.write(_HEADINGS, rows)
    else:
        display.emit({"actions": actions}, output, lambda: display.table(_HEADINGS, rows))


def _row(entry: dict[str, Any]) -> list[str]:
    return [
        *(entry[key] for key in ("time", "cluster", "action")),
        "/".join(filter(None, (entry["object"]["namespace"], entry["object"]["name"]))),
        *(entry[key] for key in ("outcome", "by", "reason", "job")),
    ]
