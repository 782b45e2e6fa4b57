import time
from typing import Any

import click

from fleetcrew import validation
from fleetcrew.cli import display, options, terminal
from fleetcrew.cli.display import styled
from fleetcrew.cli.target import Target
from fleetcrew.errors import invalid
from fleetcrew.jobs.request import Request
from fleetcrew.kube import readable
from fleetcrew.planning.prices import money
from fleetcrew.planning.prices.price_list import PriceList
from fleetcrew.prices import cache
from fleetcrew.prices.cache import Cache, Region
from fleetcrew.runs import price_regions
from fleetcrew.runs.context import Context


@click.command("prices")
@click.argument("action", type=click.Choice(["list", "update"]), default="list")
@options.cluster
@options.output("table", "json", "yaml")
def command(action: str, output: str, **where: Any) -> None:
    """List the cached price lists, or update them from the clouds' public addresses.

    `update` downloads the lists of the regions in which the fleet has nodes. The fleet is the
    settings' clusters, or else every context, unless a flag names one cluster.
    """
    target = Target(**where)
    is_whole = action == "list" or _update(target)
    cached = Cache(target.settings)
    rows = [_row(each) for each in cached.lists()]
    display.emit({"lists": rows}, output, lambda: _show(rows, cached))
    if not is_whole:
        click.get_current_context().exit(1)


def _update(target: Target) -> bool:
    from fleetcrew.prices.updating import Updater

    if (currency := target.settings.currency) != money.DOLLARS:
        raise invalid(
            f"the lists are in {money.DOLLARS}, and are not used with `currency: {currency}`"
        )
    regions, unread = _regions(target)
    for name, cause in unread.items():
        terminal.complain(f"warning: the regions of {name} are not known: {cause}")
    if not regions and not unread:
        terminal.complain("warning: no node has a region and a providerID of AWS, Azure or Google")
    updater, is_whole = Updater(target.settings), not unread
    for region in sorted(regions):
        click.echo(f"Downloading {region}...", err=True)
        if failure := updater.update(region):
            terminal.complain(f"{region}: {failure}")
            is_whole = False
    return is_whole


def _regions(target: Target) -> tuple[set[Region], dict[str, str]]:
    if target.is_named:
        request = validation.parse(Request, target.source())
        nodes = Context(target.settings, target.own_fleet()).open(request).nodes()
        return cache.regions_of(nodes), {}
    context = Context(target.settings, target.own_fleet())
    if not (names := [cluster.name for cluster in context.whole_fleet()]):
        raise invalid(
            "the fleet is empty; give --kubeconfig, --snapshot or settings with `clusters`"
        )
    return price_regions.of_clusters(names, context)


def _row(price_list: PriceList) -> dict[str, Any]:
    types = price_list.types.values()
    return {
        "cloud": price_list.cloud,
        "region": price_list.region,
        "onDemandTypes": sum(each.on_demand is not None for each in types),
        "spotTypes": sum(each.spot is not None for each in types),
        "ageSeconds": max(0, round(time.time() - price_list.fetched_at)),
        "failure": price_list.failure or None,
    }


def _show(rows: list[dict[str, Any]], cached: Cache) -> None:
    if not rows:
        display.line(f"No price list is in {cached.folder}. `fleetcrew prices update` gets them.")
        return
    display.line(f"{readable.counted(len(rows), 'price list')} in {cached.folder}.")
    display.line()
    display.table(["Cloud", "Region", ">On-demand types", ">Spot types", ">Age"], map(_cells, rows))
    for row in (each for each in rows if each["failure"]):
        said = f"The last download of {row['cloud']} {row['region']}: {row['failure']}."
        display.line(styled(said, "yellow"))


def _cells(row: dict[str, Any]) -> list[str]:
    counts = (f"{row[key]:,}" for key in ("onDemandTypes", "spotTypes"))
    return [row["cloud"], row["region"], *counts, readable.span(row["ageSeconds"])]
