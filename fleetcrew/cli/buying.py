"""How `fit`, `check` and `provision` show new nodes and their prices."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, get_args

import click

from fleetcrew.cli import display
from fleetcrew.cli.answers import Column
from fleetcrew.cli.display import styled
from fleetcrew.jobs.fit.request import CapacityType
from fleetcrew.jobs.fit.result import FitResult
from fleetcrew.jobs.provision.growth import NewNodes
from fleetcrew.jobs.provision.result import ProvisionResult
from fleetcrew.kube import readable
from fleetcrew.planning.prices import money

Priced = FitResult | ProvisionResult

capacity_types = click.option(
    "--capacity-type",
    "capacity_types",
    type=click.Choice(get_args(CapacityType)),
    multiple=True,
    help="The offerings to consider. Repeatable. Default: on-demand.",
)


def for_price(price: float, result: Priced) -> list[object]:
    """Of the nodes that NodePools buy, which is never an estimate."""
    return [" for ", styled(money.hourly(price, None, result.currency), "bold")]


def show_nodes(heading: str, nodes: Sequence[NewNodes], owner: str) -> None:
    display.line()
    display.table(
        [f">{heading}", owner, "Type", "Zone", "Capacity"],
        ([n.count, n.node_pool, n.instance_type, n.zone or "-", n.capacity_type] for n in nodes),
    )


def show_if_grown(result: Priced) -> None:
    if not (grown := result.if_grown):
        return
    display.line()
    display.line(
        f"If node groups grew by {readable.counted(grown.node_count, 'node')}, ",
        f"{grown.replicas:,} more would run, for ",
        styled(money.hourly(grown.total_price, grown.price_source, result.currency), "bold"),
        ".",
    )
    show_nodes("Add", grown.new_nodes, "Group")


def by_type(nodes: Sequence[NewNodes]) -> str | None:
    counts = Counter[str]()
    for each in nodes:
        counts[each.instance_type] += each.count
    return ", ".join(f"{count} x {name}" for name, count in counts.most_common()) or None


def _grown_figure(result: Priced) -> str | None:
    grown = result.if_grown
    return money.figure(grown.total_price, grown.price_source) if grown else None


def _currency(result: Priced) -> str | None:
    return result.currency if result.price_source else None


def _source(result: Priced) -> str | None:
    return "rates (estimate)" if result.price_source == "rates" else result.price_source


def _columns(
    price: Callable[[Priced], object], source: Callable[[Priced], object]
) -> list[Column[Any]]:
    return [
        Column(">If grown", lambda r: r.if_grown and r.if_grown.replicas),
        Column(">Hourly if grown", price),
        Column("Add", lambda r: r.if_grown and by_type(r.if_grown.new_nodes)),
        Column("Currency", _currency),
        Column("Price source", source),
    ]


IF_GROWN = _columns(_grown_figure, _source)
# In CSV a price stays a number, and only its source says that it is an estimate.
IF_GROWN_FLAT = _columns(lambda r: r.if_grown and r.if_grown.total_price, lambda r: r.price_source)
