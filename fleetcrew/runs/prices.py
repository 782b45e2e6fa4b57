"""The prices and the node groups that hold for a request's cluster."""

from collections.abc import Sequence

from fleetcrew.jobs.request import Request
from fleetcrew.model.node import Node
from fleetcrew.planning.catalog import InstanceType
from fleetcrew.planning.prices.book import PriceBook
from fleetcrew.runs.context import Context


def book(
    request: Request, context: Context, catalog: Sequence[InstanceType], nodes: Sequence[Node]
) -> PriceBook:
    """With the lists of the regions that these nodes are in."""
    rates = context.settings.rates
    if request.cluster and (own := context.cluster(request.cluster).rates):
        rates = rates.model_copy(update=own.model_dump(exclude_unset=True))
    return PriceBook(catalog=catalog, rates=rates)


def group_label(request: Request, context: Context) -> str | None:
    own = context.cluster(request.cluster).node_group_label if request.cluster else None
    return own or context.settings.node_group_label
