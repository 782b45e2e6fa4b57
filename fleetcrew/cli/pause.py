from collections.abc import Callable
from typing import Any, TypeVar
from urllib.parse import quote

import click

from fleetcrew.cli import display, options

F = TypeVar("F", bound=Callable[..., Any])


def scope_options(command: F) -> F:
    return options.together(
        click.argument("name", metavar="[CLUSTER]", required=False),
        click.option("--cluster", metavar="NAME", help="The same as CLUSTER."),
        click.option("--all-clusters", is_flag=True, help="The whole fleet."),
        click.option(
            "--action",
            type=click.Choice(["evict", "launch", "bind", "drain"]),
            help="Default: all.",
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
    from fleetcrew.cli import remote  # `status` shows pauses too, and may need no HTTP client

    if sum(map(bool, (name, cluster, all_clusters))) != 1:
        raise click.UsageError("name one cluster, or give --all-clusters")
    path = "/v1/pause" if all_clusters else f"/v1/pause/{quote(str(name or cluster), safe='')}"
    state = remote.connect(gateway).call(method, path, query)
    display.emit(state, output, lambda: _show_change(state))


def _show_change(state: dict[str, Any]) -> None:
    """A gateway that is older than this command gives neither `resumed` nor `until`."""
    for each in state.get("resumed", ()):
        where, why = each["cluster"] or "the fleet", f": {each['reason']}" if each["reason"] else ""
        display.line(f"Resumed {each['action']} in {where} (paused by {each['by']}{why}).")
    if state.get("resumed") == []:
        display.line("There was no such pause to resume.")
    if state["pauses"]:
        show(state["pauses"])
    else:
        display.line("Nothing is paused there.")


def show(pauses: list[dict[str, Any]]) -> None:
    cells = ("action", "by", "at", "until", "reason")
    rows = [[p["cluster"] or "(fleet)", *(p.get(key) or "-" for key in cells)] for p in pauses]
    display.table(["Paused in", "Action", "By", "Since", "Until", "Reason"], rows)


@click.command("pause")
@click.option("--reason", metavar="TEXT", help="Shown to whoever meets the pause.")
@click.option(
    "--for",
    "lasts",
    metavar="DURATION",
    help="Such as 2h. A pause that would last longer stays. Default: until `resume`.",
)
@scope_options
def command(lasts: str | None, **given: Any) -> None:
    """Stop writes to a cluster. A queued job fails, and a running one stops where it is."""
    given["for"] = lasts
    change("PUT", **given)
