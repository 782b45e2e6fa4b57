from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote

import click

from fleetcrew.cli import display, options, remote

F = TypeVar("F", bound=Callable[..., Any])


def scope_options(command: F) -> F:
    return options.together(
        click.argument("name", metavar="[CLUSTER]", required=False),
        click.option("--cluster", metavar="NAME", help="The same as CLUSTER."),
        click.option("--all-clusters", is_flag=True, help="The whole fleet."),
        click.option(
            "--action", type=click.Choice(["evict", "launch", "bind"]), help="Default: all."
        ),
        options.gateway,
        options.output("table", "json", "yaml"),
    )(command)


def change(
    method: str,
    *,
    name: str | None,
    cluster: str | None,
    all_clusters: bool,
    gateway: str | None,
    output: str,
    **query: str | None,
) -> None:
    if sum(map(bool, (name, cluster, all_clusters))) != 1:
        raise click.UsageError("name one cluster, or give --all-clusters")
    path = "/v1/pause" if all_clusters else f"/v1/pause/{quote(str(name or cluster), safe='')}"
    state = remote.connect(gateway).call(method, path, query)
    display.emit(state, output, lambda: _show(state["pauses"]))


def _show(pauses: list[dict[str, Any]]) -> None:
    if not pauses:
        display.line("Nothing is paused there.")
        return
    rows = [
        [p["cluster"] or "(fleet)", p["action"], p["by"], p["at"] or "", p["reason"] or ""]
        for p in pauses
    ]
    display.table(["Paused in", "Action", "By", "Since", "Reason"], rows)


@click.command("pause")
@click.option("--reason", metavar="TEXT", help="Shown to whoever meets the pause.")
@scope_options
def command(**given: Any) -> None:
    """Stop writes to a cluster. A queued job fails, and a running one stops where it is."""
    change("PUT", **given)
