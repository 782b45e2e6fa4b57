from typing import Any

import click

from fleetcrew.cli import display, options, remote, spreadsheet
from fleetcrew.cli.display import styled
from fleetcrew.jobs.provision import bill
from fleetcrew.kube import readable
from fleetcrew.planning.prices import money

_COLUMNS = {
    "Cluster": "cluster",
    "Node": "node",
    "State": "state",
    "Pool": "nodePool",
    "Type": "instanceType",
    "Zone": "zone",
    "Capacity": "capacityType",
    "Machine": "providerID",
}


@click.command("launches")
@click.option("--cluster", metavar="NAME")
@options.gateway
@options.output("table", "json", "yaml", "csv")
def command(cluster: str | None, gateway: str | None, output: str) -> None:
    """List the machines that fleetcrew runs, and what its plans leave out for now."""
    found = remote.connect(gateway).call("GET", "/v1/launches", {"cluster": cluster})
    currency = found.get("currency", money.DOLLARS)  # an older gateway names none
    if output == "csv":
        keys = [*_COLUMNS.values(), "ageSeconds", "price"]
        rows = ([*(launch[key] for key in keys), currency] for launch in found["launches"])
        spreadsheet.write([*_COLUMNS, "Age in seconds", "Hourly", "Currency"], rows)
    else:
        display.emit(found, output, lambda: _show(found["launches"], found["setAside"], currency))


def _show(launches: list[dict[str, Any]], set_aside: list[dict[str, Any]], currency: str) -> None:
    prices = [launch["price"] for launch in launches if launch["price"] is not None]
    unpriced = len(launches) - len(prices)
    unknown = f", without {unpriced:,} whose price is not known" if unpriced else ""
    machines = readable.counted(len(launches), "machine")
    display.line(f"{machines}, for {money.hourly(bill.total(prices), None, currency)}{unknown}.")
    if launches:
        display.line()
        display.table([*_COLUMNS, ">Age", ">Hourly"], map(_row, launches), folds=False)
    for launch in (each for each in launches if each["error"]):
        display.line(f"The launch {launch['id']} failed: {launch['error']['message']}.")
    for each in set_aside:
        said = f"{each['name']} is set aside until {each['until']}: {each['message']}."
        display.line(styled(f"{each['cluster']}: {said}", "yellow"))


def _row(launch: dict[str, Any]) -> list[str]:
    price = "-" if launch["price"] is None else f"{launch['price']:,.4f}"
    age = readable.span(launch["ageSeconds"], is_terse=True)
    return [*(launch[key] or "-" for key in _COLUMNS.values()), age, price]
